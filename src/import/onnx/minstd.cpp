#include "import/onnx/minstd.h"

#include <cmath>

#include "import/onnx/op_table.h"
#include "ops/masks.h"
#include "ops/maths.h"

namespace ingot::onnx {
namespace {

constexpr int64_t kMinstdModulus = (int64_t{1} << 31) - 1;
constexpr int64_t kMinstdMultiplier = 16807;
constexpr int kDigitBits = 8;
constexpr int64_t kDigits = 1 << kDigitBits;

// 2^31 is 1 modulo 2^31 - 1, which spares the division.
Value modular_product(Value a, Value b) {
  const Value whole = a * b, folded = (whole & kMinstdModulus) + (whole >> 31);
  return select(folded < kMinstdModulus, folded, folded - kMinstdModulus);
}

// For each value of one digit of a number of steps, what those steps multiply the state by.
Value digit_multipliers(int digit) {
  int64_t base = kMinstdMultiplier;
  for (int i = 0; i < digit * kDigitBits; ++i) base = base * base % kMinstdModulus;
  Extents powers{1};
  while (std::ssize(powers) < kDigits) powers.push_back(powers.back() * base % kMinstdModulus);
  return integer_vector(DType::U64, powers);
}

int steps_per_number(DType dtype) { return dtype == DType::F64 ? 2 : 1; }

// std::generate_canonical, for `count` numbers from the states after the first.
Value canonical_numbers(Value states, const Dim& count, DType dtype) {
  const int steps = steps_per_number(dtype);
  const auto outputs = [&](int first) {
    return cast(cast(slice(states, 0, first, count, steps), DType::I32) - 1, dtype);
  };
  constexpr double kRange = kMinstdModulus - 1;
  if (dtype == DType::F32) return minimum(outputs(1) / kRange, std::nextafter(1.0F, 0.0F));
  return minimum((outputs(1) + outputs(2) * kRange) / (kRange * kRange), std::nextafter(1.0, 0.0));
}

}  // namespace

Minstd::Minstd(Value seed) : state_(maximum(seed % kMinstdModulus, 1)) {}

Value Minstd::states(const Dim& count) const {
  const Dim rows = ceil_div(count + 1, kDigits);
  const Value skipped = iota(DType::I64, rows) * kDigits % (kMinstdModulus - 1);
  const auto multipliers = [&](int digit) {
    return gather(digit_multipliers(digit), {(skipped >> digit * kDigitBits) & (kDigits - 1)}, 0);
  };
  const Value jumps = modular_product(modular_product(multipliers(1), multipliers(2)), multipliers(3));
  const Value starts = expand_dims(modular_product(jumps, state_), 1);
  return slice(flatten(modular_product(starts, digit_multipliers(0))), 0, 0, count + 1);
}

Value Minstd::uniform(const Type& type) {
  const Dim count = product(type.shape), steps = count * steps_per_number(type.dtype);
  const Value all = states(steps);
  state_ = reshape(slice(all, 0, steps, 1), {});
  return reshape(canonical_numbers(all, count, type.dtype), type.shape);
}

// Marsaglia's polar method makes two numbers of each point that falls inside the unit circle, as pi / 4 of
// them do. With these many points, too few would be more than ten standard deviations from the mean.
Value Minstd::normal(const Type& type) {
  const Dim count = product(type.shape), pairs = ceil_div(count, 2), points = pairs + ceil_div(pairs, 2) + 64;
  const int steps_per_point = 2 * steps_per_number(type.dtype);
  const Value all = states(points * steps_per_point);
  const Value coordinates = 2 * canonical_numbers(all, 2 * points, type.dtype) - 1;
  const Value x = slice(coordinates, 0, 0, points, 2), y = slice(coordinates, 0, 1, points, 2);
  const Value squares = unfused_product(x, x) + unfused_product(y, y);
  const Value chosen = compacted_positions((squares <= 1) & (squares > 0), pairs);
  const Value used = maximum(reduce(ScalarOp::Max, chosen + 1, {0}), 0);
  state_ = gather(all, {used * steps_per_point}, 0);

  const auto of_chosen = [&](Value each) { return gather(each, {chosen}, 0); };
  const Value factor = sqrt(-2 * log(of_chosen(squares)) / of_chosen(squares));
  const Value numbers = flatten(stack({of_chosen(y) * factor, of_chosen(x) * factor}, 1));
  return reshape(slice(numbers, 0, 0, count), type.shape);
}

}  // namespace ingot::onnx
