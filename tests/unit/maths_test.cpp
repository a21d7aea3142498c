// Measures the maths functions against libm's long double ones. INGOT_SWEEP_POINTS sets the sweep's length.
#include <gtest/gtest.h>

#include <bit>
#include <cfenv>
#include <cmath>
#include <numbers>
#include <random>

#include "compiled_op.h"

namespace ingot::testing {
namespace {

using Long = long double;
using Random = std::mt19937_64;
using Point = std::array<double, 2>;

struct Accuracy {
  ScalarOp op;
  Long (*reference)(Long, Long);
  double single_bound, double_bound;  // In ULP.
  double single_reach, double_reach;  // The function is interesting up to this magnitude.
};

#define REFERENCE(expression) [](Long x, [[maybe_unused]] Long y) -> Long { return expression; }
const Accuracy kAccuracies[] = {
    {ScalarOp::Exp, REFERENCE(std::exp(x)), 4, 4, 105, 750},
    {ScalarOp::Expm1, REFERENCE(std::expm1(x)), 4, 4, 90, 711},
    {ScalarOp::Log, REFERENCE(std::log(x)), 4, 4, 16, 16},
    {ScalarOp::Log1p, REFERENCE(std::log1p(x)), 4, 4, 16, 16},
    {ScalarOp::Tanh, REFERENCE(std::tanh(x)), 4, 4, 11, 21},
    {ScalarOp::Sigmoid, REFERENCE(1 / (1 + std::exp(-x))), 4, 4, 105, 750},
    {ScalarOp::Erf, REFERENCE(std::erf(x)), 4, 4, 5, 7},
    {ScalarOp::Erfc, REFERENCE(std::erfc(x)), 4, 4, 13, 31},
    {ScalarOp::Lgamma, REFERENCE(std::lgamma(x)), 4, 6, 40, 40},
    {ScalarOp::Sin, REFERENCE(std::sin(x)), 4, 4, 0x1p21, 0x1p21},
    {ScalarOp::Cos, REFERENCE(std::cos(x)), 4, 4, 0x1p21, 0x1p21},
    {ScalarOp::Tan, REFERENCE(std::tan(x)), 4, 5, 0x1p21, 0x1p21},
    {ScalarOp::Atan2, REFERENCE(std::atan2(x, y)), 4, 4, 4, 4},
    {ScalarOp::Pow, REFERENCE(std::pow(x, y)), 4, 4, 4, 4},
};
#undef REFERENCE

double uniform(Random& random, double reach) { return std::uniform_real_distribution(-reach, reach)(random); }

double any_bits(Random& random, DType dtype) {
  return dtype == DType::F32 ? std::bit_cast<float>(static_cast<uint32_t>(random()))
                             : std::bit_cast<double>(random());
}

std::vector<double> special_arguments(DType dtype) {
  const auto limits = []<class T>(std::numeric_limits<T> of) {
    return std::vector<double>{of.denorm_min(),
                               of.min(),
                               of.max(),
                               of.infinity(),
                               of.quiet_NaN(),
                               1 + of.epsilon(),
                               1 - of.epsilon() / 2,
                               1 / of.epsilon() + 1};
  };
  std::vector<double> values =
      dtype == DType::F32 ? limits(std::numeric_limits<float>()) : limits(std::numeric_limits<double>());
  // The last two come closest to a multiple of pi / 2, of all float32 and float64.
  values.insert(values.end(), {0, 0.5, 1, 2, 2.5, 3, 1e9, 0x1p20, 0x1.f37c8ap95, 0x1.6ac5b262ca1ffp849});
  for (size_t i = values.size(); i-- > 0;) values.push_back(-values[i]);
  return values;
}

Point random_point(const Accuracy& accuracy, DType dtype, int64_t index, Random& random) {
  const double reach = dtype == DType::F32 ? accuracy.single_reach : accuracy.double_reach;
  Point point;
  for (double& value : point) {
    switch (index % 5) {
      case 0: value = any_bits(random, dtype); break;
      case 1: value = uniform(random, reach); break;
      case 2: value = uniform(random, 3); break;
      case 3: value = uniform(random, reach) * std::exp2(uniform(random, 12) - 12); break;
      default:
        value =
            reach > 1000 ? std::round(uniform(random, reach)) * (std::numbers::pi / 2) : uniform(random, 10);
    }
  }
  if (accuracy.op == ScalarOp::Pow && index % 3 != 0) {
    // An exponent that takes the result anywhere in the type's range.
    point[1] = uniform(random, dtype == DType::F32 ? 104 : 745) / std::log(std::fabs(point[0]));
    if (point[0] < 0) point[1] = std::round(point[1]);
  }
  return point;
}

std::vector<Tensor> as_operands(const std::vector<Point>& points, const Accuracy& accuracy, DType dtype) {
  std::vector<Tensor> operands;
  for (int i = 0; i < info_of(accuracy.op).arity; ++i) {
    Tensor& operand =
        operands.emplace_back(dtype, Extents{(std::ssize(points) / kMostLanes + 1) * kMostLanes});
    for (int64_t at = 0; at < std::ssize(points); ++at) operand.set_real(at, points[at][i]);
  }
  return operands;
}

std::vector<Tensor> sweep(const Accuracy& accuracy, DType dtype, int64_t count, Random& random) {
  std::vector<Point> points;
  for (const double x : special_arguments(dtype)) {
    for (const double y : special_arguments(dtype)) points.push_back({x, y});
  }
  for (int64_t i = 0; i < count; ++i) points.push_back(random_point(accuracy, dtype, i, random));
  return as_operands(points, accuracy, dtype);
}

// What the function should give at one point, and the size of a unit in its last place.
struct Expected {
  Long value, unit;
  double rounded;
};

Expected expected_at(const Accuracy& accuracy, DType dtype, double x, double y) {
  const Long value = accuracy.reference(x, y);
  const bool single = dtype == DType::F32;
  const double rounded = single ? static_cast<float>(value) : static_cast<double>(value);
  // The reflection formula cancels near the negative zeros of lgamma, where only the absolute error is small.
  const bool cancels = accuracy.op == ScalarOp::Lgamma && !single && x < 0;
  const int least = cancels ? 4 : single ? -126 : -1022;
  const int exponent = std::clamp(std::ilogb(rounded), least, single ? 127 : 1023);
  return {value, std::ldexp(Long{1}, exponent - (single ? 23 : 52)), rounded};
}

double error_in_ulp(double found, const Expected& expected) {
  if (std::isnan(found) || std::isnan(expected.rounded))
    return std::isnan(found) && std::isnan(expected.rounded) ? 0 : INFINITY;
  if (std::isinf(found) || std::isinf(expected.rounded)) return found == expected.rounded ? 0 : INFINITY;
  if (expected.rounded == 0 && std::signbit(found) != std::signbit(expected.rounded)) return INFINITY;
  if (expected.value == 0 && found != 0) return INFINITY;
  return static_cast<double>(std::fabs(found - expected.value) / expected.unit);
}

std::vector<OpVariant> on_each_cpu(ScalarOp op, DType dtype) {
  std::vector<OpVariant> variants;
  for (const Cpu* cpu : host_cpus()) {
    variants.push_back(
        {op, std::vector<DType>(info_of(op).arity, dtype), dtype, cpu, cpu->vector_bytes / size_of(dtype)});
  }
  return variants;
}

class Maths : public ::testing::TestWithParam<std::tuple<Accuracy, DType>> {};

TEST_P(Maths, StaysWithinItsErrorBound) {
  const auto& [accuracy, dtype] = GetParam();
  constexpr int64_t kChunk = 200'000;
  const char* asked = std::getenv("INGOT_SWEEP_POINTS");
  const CompiledOps compiled(on_each_cpu(accuracy.op, dtype), false);
  Random random(1);
  double worst = 0;
  std::string where;
  for (int64_t left = asked ? std::stoll(asked) : kChunk; left > 0; left -= kChunk) {
    const std::vector<Tensor> operands = sweep(accuracy, dtype, kChunk, random);
    std::vector<Tensor> results;
    results.reserve(compiled.variants().size());
    for (size_t i = 0; i < compiled.variants().size(); ++i) results.push_back(compiled.run(i, operands));
    for (int64_t at = operands[0].size(); at-- > 0;) {
      const double x = operands.front().real(at), y = operands.back().real(at);
      const Expected expected = expected_at(accuracy, dtype, x, y);
      for (size_t i = 0; i < results.size(); ++i) {
        const double error = error_in_ulp(results[i].real(at), expected);
        if (error <= worst) continue;
        worst = error;
        where = fmt::format("{} at ({}, {}): {} for {}", compiled.variants()[i].text(), x, y,
                            results[i].real(at), expected.rounded);
      }
    }
  }
  if (asked) fmt::print("{:.2f} ULP: {}\n", worst, where);
  EXPECT_LE(worst, dtype == DType::F32 ? accuracy.single_bound : accuracy.double_bound) << where;
}

void expect_the_same_bits(const Accuracy& accuracy, const std::vector<OpVariant>& variants,
                          bool reproducible) {
  const CompiledOps compiled(variants, reproducible);
  Random random(2);
  const std::vector<Tensor> operands = sweep(accuracy, variants[0].result, 20'000, random);
  const std::vector<double> first = compiled.run(0, operands).reals();
  for (size_t i = 1; i < variants.size(); ++i) {
    EXPECT_TRUE(std::ranges::equal(first, compiled.run(i, operands).reals(), [](double a, double b) {
      return std::bit_cast<uint64_t>(a) == std::bit_cast<uint64_t>(b) || (std::isnan(a) && std::isnan(b));
    })) << variants[i].text();
  }
}

TEST_P(Maths, GivesTheSameBitsAtEveryLevelAndWidthWhenReproducible) {
  const auto& [accuracy, dtype] = GetParam();
  std::vector<OpVariant> variants = on_each_cpu(accuracy.op, dtype);
  for (const int lanes : {1, 4 * variants.back().lanes}) {
    variants.push_back(variants.back());
    variants.back().lanes = lanes;
  }
  expect_the_same_bits(accuracy, variants, true);
}

// Some instructions take whole registers, which a Vec is padded to or split into.
TEST_P(Maths, GivesTheSameBitsAtEveryWidthOfOneLevel) {
  const auto& [accuracy, dtype] = GetParam();
  std::vector<OpVariant> variants{on_each_cpu(accuracy.op, dtype).back()};
  for (int lanes = 1; lanes * size_of(dtype) <= 4 * kMostLanes; lanes *= 2) {
    variants.push_back(variants.back());
    variants.back().lanes = lanes;
  }
  expect_the_same_bits(accuracy, variants, false);
}

INSTANTIATE_TEST_SUITE_P(All, Maths,
                         ::testing::Combine(::testing::ValuesIn(kAccuracies),
                                            ::testing::Values(DType::F32, DType::F64)),
                         [](const auto& test) {
                           return fmt::format("{}_{}", info_of(std::get<0>(test.param).op).name,
                                              std::get<1>(test.param));
                         });

// x86 takes a microcode assist for each underflow, which would make masked softmaxes ten times as slow.
TEST(MathsRange, ResultsThatVanishDoNotUnderflow) {
  for (const ScalarOp op : {ScalarOp::Exp, ScalarOp::Sigmoid, ScalarOp::Erfc}) {
    const CompiledOps compiled(on_each_cpu(op, DType::F32), false);
    for (const double magnitude : {105.0, 1e4, 1e9, HUGE_VAL}) {
      const std::vector<double> x(kMostLanes, op == ScalarOp::Erfc ? magnitude : -magnitude);
      for (size_t i = 0; i < compiled.variants().size(); ++i) {
        std::feclearexcept(FE_UNDERFLOW);
        EXPECT_EQ(compiled.run(i, {Tensor::from_reals(DType::F32, {kMostLanes}, x)}).real(0), 0);
        EXPECT_FALSE(std::fetestexcept(FE_UNDERFLOW)) << compiled.variants()[i].text() << " at " << x[0];
      }
    }
  }
}

TEST(MathsRange, SquashingFunctionsReachTheirLimitsAndNeverPassThem) {
  constexpr int64_t kPoints = 1 << 16;
  for (const ScalarOp op : {ScalarOp::Tanh, ScalarOp::Sigmoid, ScalarOp::Erf}) {
    for (const DType dtype : {DType::F32, DType::F64}) {
      Tensor x(dtype, {kPoints});
      for (int64_t i = 0; i < kPoints; ++i) x.set_real(i, 100.0 * static_cast<double>(i) / kPoints - 50);
      x.set_real(0, -1e9);
      const CompiledOps compiled(on_each_cpu(op, dtype), false);
      for (size_t i = 0; i < compiled.variants().size(); ++i) {
        SCOPED_TRACE(compiled.variants()[i].text());
        const std::vector<double> y = compiled.run(i, {x}).reals();
        EXPECT_EQ(y.front(), op == ScalarOp::Sigmoid ? 0 : -1);
        EXPECT_EQ(y.back(), 1);
        EXPECT_EQ(std::ranges::min(y), y.front());
        EXPECT_EQ(std::ranges::max(y), y.back());
      }
    }
  }
}

}  // namespace
}  // namespace ingot::testing
