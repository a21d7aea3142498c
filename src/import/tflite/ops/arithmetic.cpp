// Elementwise ops of several tensors.
#include "import/tflite/op_table.h"
#include "import/tflite/quantized.h"
#include "ops/checks.h"
#include "ops/maths.h"
#include "ops/normalization.h"

namespace ingot::tflite {
namespace {

using Combine = Value (*)(Value, Value);

Op binary(std::string_view name, Combine combine, Handling handling = Handling::Plain) {
  return {name, [combine](const Call& c) { return combine(c[0], c[1]); }, handling};
}

// Both operands on one scale, with more bits after the point.
struct Aligned {
  Value a, b;
  double scale;
};

Aligned align_operands(const Call& c, int extra_bits) {
  const Affine a = byte_affine_of(c.declared(0));
  const Affine b = byte_affine_of(c.declared(1));
  const double common = 2.0 * std::max(a.scale, b.scale);
  const auto align = [&](const Affine& from, Value x) {
    if (2.0 * from.scale == common) return from.centred(x) << (extra_bits - 1);
    return rescale(from.centred(x) << extra_bits, multiplier_of(from.scale / common));
  };
  return {align(a, c[0]), align(b, c[1]), common / (1 << extra_bits)};
}

template <class Options, ScalarOp kOp>
Value add_or_subtract(const Call& c) {
  const schema::Activation activation = c.options<Options>().activation();
  if (!is_quantized(c.output())) return activate(elementwise(kOp, c[0], c[1]), activation);
  const Aligned both = align_operands(c, 20);
  const Affine out = byte_affine_of(c.output());
  return out.requantized(elementwise(kOp, both.a, both.b), multiplier_of(both.scale / out.scale), activation);
}

Value multiply_operands(const Call& c) {
  const schema::Activation activation = c.options<schema::MulOptions>().activation();
  if (!is_quantized(c.output())) return activate(c[0] * c[1], activation);
  const Affine a = byte_affine_of(c.declared(0));
  const Affine b = byte_affine_of(c.declared(1));
  const Affine out = byte_affine_of(c.output());
  return out.requantized(a.centred(c[0]) * b.centred(c[1]), multiplier_of(a.scale * b.scale / out.scale),
                         activation);
}

Value squared_difference(const Call& c) {
  if (!is_quantized(c.output())) return square(c[0] - c[1]);
  const Aligned both = align_operands(c, 7);
  const Affine out = byte_affine_of(c.output());
  return out.requantized(square(both.a - both.b), multiplier_of(both.scale * both.scale / out.scale));
}

// Quantised operands are compared as real numbers with eight bits after the point.
Op comparison(std::string_view name, Combine compare) {
  const auto lower = [compare](const Call& c) {
    if (!is_quantized(c.declared(0)) && !is_quantized(c.declared(1))) return compare(c[0], c[1]);
    const auto fixed = [&](size_t position) {
      const Affine affine = byte_affine_of(c.declared(position));
      return rescale(affine.centred(c[position]) << 8, multiplier_of(affine.scale));
    };
    const Value left = fixed(0);
    return compare(left, fixed(1));
  };
  return {name, lower, Handling::Quantized};
}

// Unlike the other divisions, this one refuses a float zero too.
Value floor_divide_checked(Value a, Value b) {
  check_that(~equal(b, 0), "a number is divided by zero");
  return floor_divide(a, b);
}

Value add_all(const Call& c) {
  Value total = c[0];
  for (const Value term : c.tensors(1)) total = total + term;
  return total;
}

// The first version of the op takes a vector as one condition for each row.
Value select_rows(const Call& c) {
  return select(c[0].rank() == 1 && c[1].rank() > 1 ? along_axis(c[0], 0, c[1].rank()) : c[0], c[1], c[2]);
}

}  // namespace

Ops arithmetic_ops() {
  using enum Handling;
  return {
      {"ADD", add_or_subtract<schema::AddOptions, ScalarOp::Add>, Quantized},
      {"ADD_N", add_all},
      {"DIV",
       [](const Call& c) {
         return activate(c[0] / checked_divisor(c[0], c[1]), c.options<schema::DivOptions>().activation());
       }},
      {"MUL", multiply_operands, Quantized},
      {"SELECT", select_rows, Quantized},
      {"SELECT_V2", [](const Call& c) { return select(c[0], c[1], c[2]); }, Quantized},
      {"SQUARED_DIFFERENCE", squared_difference, Quantized},
      {"SUB", add_or_subtract<schema::SubOptions, ScalarOp::Sub>, Quantized},
      binary("ATAN2", [](Value a, Value b) { return atan2(a, b); }),
      binary("BITWISE_XOR", [](Value a, Value b) { return a ^ b; }),
      binary("FLOOR_DIV", floor_divide_checked),
      binary("FLOOR_MOD", [](Value a, Value b) { return floor_modulo(a, checked_divisor(a, b)); }),
      binary("LOGICAL_AND", [](Value a, Value b) { return a & b; }),
      binary("LOGICAL_OR", [](Value a, Value b) { return a | b; }),
      // If either operand is NaN, these give the second.
      binary(
          "MAXIMUM",
          [](Value a, Value b) { return is_float(a.dtype()) ? select(a > b, a, b) : maximum(a, b); },
          Quantized),
      binary(
          "MINIMUM",
          [](Value a, Value b) { return is_float(a.dtype()) ? select(a < b, a, b) : minimum(a, b); },
          Quantized),
      binary("POW", [](Value a, Value b) { return power(a, checked_exponent(a, b)); }),
      binary("RIGHT_SHIFT", [](Value a, Value b) { return a >> b; }),
      comparison("EQUAL", [](Value a, Value b) { return equal(a, b); }),
      comparison("GREATER", [](Value a, Value b) { return a > b; }),
      comparison("GREATER_EQUAL", [](Value a, Value b) { return a >= b; }),
      comparison("LESS", [](Value a, Value b) { return a < b; }),
      comparison("LESS_EQUAL", [](Value a, Value b) { return a <= b; }),
      comparison("NOT_EQUAL", [](Value a, Value b) { return ~equal(a, b); }),
  };
}

}  // namespace ingot::tflite
