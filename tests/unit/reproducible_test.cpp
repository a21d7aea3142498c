// What --reproducible must get right in sums of products, at values that real data seldom has.
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "exact_kernels.h"
#include "ir/ops.h"

namespace ingot {
namespace {

Compiled reproducibly(const Cpu& cpu, const Type& type, const std::function<Value(Value)>& compute) {
  return compile(graph_of(type, compute),
                 {.target = make_target("", {std::string(cpu.name)}), .reproducible = true});
}

struct Terms {
  float a, b, c;
};

// Products a hair short of half of c's last place, at every size of c, and then any bits at all.
std::vector<Terms> hard_terms() {
  std::mt19937 random(1);
  const auto any_float = [&] { return std::bit_cast<float>(static_cast<uint32_t>(random())); };
  std::vector<Terms> terms;
  for (int i = 0; i < 20000; ++i) {
    const float c =
        i % 4 == 0 ? std::bit_cast<float>(static_cast<uint32_t>(random() & 0x80ffffff)) : any_float();
    const int half_place = std::clamp(std::ilogb(c), -126, 127) - 24;
    const float hair = static_cast<float>(random() % 4) * 0x1p-23F;
    terms.push_back({std::ldexp(1 + hair, half_place / 2),
                     std::copysign(std::ldexp(1 - hair, half_place - half_place / 2), any_float()), c});
    terms.push_back({any_float(), any_float(), any_float()});
  }
  const std::array specials{0.0F, 1.0F, -0x1p-149F, 0x1p103F, 0x1.fffffep127F, HUGE_VALF, -HUGE_VALF};
  for (const float a : specials) {
    for (const float b : specials) {
      for (const float c : specials) terms.push_back({a, b, c});
    }
  }
  return terms;
}

TEST(Reproducible, EachStepOfASumRoundsOnceOnEveryCpu) {
  const std::vector<Terms> terms = hard_terms();
  std::vector<double> rows;
  int rounding_twice_errs = 0;
  for (const auto& [a, b, c] : terms) {
    rows.insert(rows.end(), {c, a, 1, b});
    rounding_twice_errs += std::abs(static_cast<float>(double{a} * b + c) - std::fma(a, b, c)) > 0;
  }
  EXPECT_GT(rounding_twice_errs, 1000);
  const Tensor input = Tensor::from_reals(DType::F32, {std::ssize(terms), 2, 2}, rows);
  for (const Cpu* cpu : host_cpus()) {
    const Compiled compiled = reproducibly(*cpu, {DType::F32, {Dim::axis("batch"), 2, 2}}, [](Value x) {
      return contract(take(x, 1, 0), {0, 1}, take(x, 1, 1), {0, 1}, {0});
    });
    const Tensor found = call_guarded(compiled, {input}, true).outputs[0];
    for (int64_t i = 0; i < found.size(); ++i) {
      const auto& [a, b, c] = terms[i];
      const float wanted = std::fma(a, b, c);
      ASSERT_TRUE(std::isnan(wanted) ? std::isnan(found.real(i)) : found.real(i) == wanted)
          << fmt::format("{}: {:a} * {:a} + {:a} gives {:a}", cpu->name, a, b, c, found.real(i));
    }
  }
}

TEST(Reproducible, ASumThatUnderflowsHasOneSignWhetherOrNotZerosAreSkipped) {
  constexpr int64_t kWidth = 64;
  std::vector<double> weights(kWidth * kWidth, 1);
  std::fill_n(weights.begin(), kWidth, -1e-30);
  for (const Cpu* cpu : host_cpus()) {
    const Compiled compiled = reproducibly(*cpu, {DType::F32, {Dim::axis("batch"), kWidth}}, [&](Value x) {
      return contract(maximum(x, 0), {0, 1},
                      constant(Tensor::from_reals(DType::F32, {kWidth, kWidth}, weights)), {1, 2}, {0, 2});
    });
    EXPECT_TRUE(compiled.program.any_kernel(&loops::Kernel::sparse));
    for (const int64_t rows : {1, 2}) {
      Tensor input(DType::F32, {rows, kWidth});
      input.set_real(0, 1e-30);
      EXPECT_FALSE(std::signbit(call_guarded(compiled, {input}, true).outputs[0].real(0)))
          << cpu->name << " " << rows;
    }
  }
}

}  // namespace
}  // namespace ingot
