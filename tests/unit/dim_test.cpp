#include "ir/dim.h"

#include <gtest/gtest.h>

#include <random>

#include "ir/index_sums.h"
#include "support/error.h"

namespace ingot {
namespace {

TEST(Dim, EqualExpressionsCompareEqual) {
  const Dim n = Dim::axis("n");
  const Dim m = Dim::axis("m");
  EXPECT_EQ((n + 1) * (m + 2), m * n + 2 * n + m + 2);
  EXPECT_EQ(n - n, 0);
  EXPECT_EQ(exact_div(6 * n * m + 6 * m, 2 * n + 2), 3 * m);
  EXPECT_EQ(exact_div(n + 1, 2), std::nullopt);
  EXPECT_EQ(min(n, n + 1), n);
  EXPECT_EQ(min(n, floor_div(n, 2)), floor_div(n, 2));
}

TEST(Dim, StructureIsIdentity) {
  const Dim n = Dim::axis("n");
  const Dim lookalike = Dim::axis("floor(n, 2)");
  ASSERT_EQ(lookalike.text(), floor_div(n, 2).text());
  EXPECT_NE(lookalike, floor_div(n, 2));
  EXPECT_EQ(min(floor_div(n, 2), lookalike).hash(), min(lookalike, floor_div(Dim::axis("n"), 2)).hash());
  EXPECT_NE(floor_div(n, 2).hash(), floor_div(n, 3).hash());
}

TEST(Dim, SumsOverIndicesCountThePoints) {
  std::mt19937 random(1);
  const auto below = [&](int limit) { return static_cast<int64_t>(random() % limit); };
  const IndexRanges ranges{{"i", Dim::axis("m")}, {"j", Dim::axis("n")}};
  const Dim i = Dim::index("i", ranges.at("i"));
  const Dim j = Dim::index("j", ranges.at("j"));
  for (int trial = 0; trial < 60; ++trial) {
    const Dim diagonal = below(2) ? i + j : i - j;
    const auto comparison = [&] {
      const Dim sides[] = {diagonal, -diagonal, i * 2, j, floor_mod(j, 3)};
      const Dim& side = sides[below(5)];
      const Dim offset = below(7) - 2;
      return is_at_most(side, offset + (below(3) == 0 ? ranges.at("j") - ranges.at("i") : 0));
    };
    const Dim first = comparison();
    const Dim second = comparison();
    const Dim term = below(2) ? min(first, 1 - second) : max(first, second);
    const std::optional<Dim> sum = sum_over_indices(term, ranges);
    ASSERT_TRUE(sum.has_value()) << term.text();
    for (int64_t shape = 0; shape < 49; shape += 3) {
      const int64_t m = shape / 7;
      const int64_t n = shape % 7;
      int64_t count = 0;
      for (int64_t k = 0; k < m * n; ++k)
        count += term.evaluate({{"m", m}, {"n", n}, {"i", k / n}, {"j", k % n}});
      ASSERT_EQ(sum.value_or(-1).evaluate({{"m", m}, {"n", n}}), count) << term.text();
    }
  }
}

TEST(Dim, IndicesSplitIntoDigits) {
  const Dim rows = Dim::axis("rows");
  const Dim t = Dim::index("t", 7);
  const Dim r = Dim::index("r", rows);
  const Dim c = Dim::index("c", 5);
  const Dim flat = (t * rows + r) * 5 + c;
  EXPECT_EQ(floor_div(flat, rows * 5), t);
  EXPECT_EQ(floor_mod(floor_div(flat, 5), rows), r);
  EXPECT_EQ(floor_mod(34 - (t * 5 + c), 5), 4 - c);
  EXPECT_EQ(flat.coefficient_of("t"), rows * 5);
  EXPECT_EQ(floor_div(t, 2).coefficient_of("t"), std::nullopt);
}

TEST(Dim, AnOpenSizeAsksForItsAxis) {
  try {
    (Dim::axis("n") * 2).value();
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.needs(), (std::vector<Need>{{Need::Kind::AxisSize, "n"}}));
  }
}

// Builds each expression twice, symbolically and with plain integers.
TEST(Dim, SimplificationKeepsValuesAndBounds) {
  std::mt19937 random(1);
  const auto below = [&](int limit) { return static_cast<int64_t>(random() % limit); };
  for (int trial = 0; trial < 3000; ++trial) {
    const int64_t n = 1 + below(9);
    const AxisSizes sizes{{"n", n}, {"i", below(static_cast<int>(n))}, {"j", below(6)}};
    const Dim axis = Dim::axis("n");
    std::vector<std::pair<Dim, int64_t>> pool{
        {axis, n}, {Dim::index("i", axis), sizes.at("i")}, {Dim::index("j", 6), sizes.at("j")}};
    for (int step = 0; step < 6; ++step) {
      const auto [a, x] = pool[below(static_cast<int>(pool.size()))];
      const auto [b, y] = pool[below(static_cast<int>(pool.size()))];
      const int64_t c = 1 + below(12);
      const auto floor_of = [](int64_t p, int64_t q) { return p / q - (p % q < 0); };
      const std::pair<Dim, int64_t> choices[] = {{a * c + b, x * c + y},
                                                 {a - b + c, x - y + c},
                                                 {floor_div(a, c), floor_of(x, c)},
                                                 {floor_div(a, axis), floor_of(x, n)},
                                                 {min(a, b), std::min(x, y)},
                                                 {max(a, c), std::max(x, c)}};
      const auto& [dim, value] = pool.emplace_back(choices[below(6)]);
      ASSERT_EQ(dim.evaluate(sizes), value) << dim.text();
      ASSERT_TRUE(dim.least() <= value && value <= dim.most()) << dim.text();
      ASSERT_TRUE(!surely_at_most(a, b) || x <= y) << a.text() << " <= " << b.text();
    }
  }
}

}  // namespace
}  // namespace ingot
