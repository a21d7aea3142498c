#pragma once

#include "ir/ops.h"

// The fixed-point arithmetic of TFLite's reference kernels, bit for bit. Every value is an int32 tensor;
// where `bits` is 16, it holds 16-bit numbers. On constants these functions fold, which is how tables are
// made.
namespace ingot::tflite {

// mantissa * 2^(exponent - 31)
struct Multiplier {
  Value mantissa, exponent;
};

Multiplier multiplier_of(double real);
// One for each position along the last axis, or one for all.
Multiplier multiplier_of(const std::vector<double>& reals);

// x times the multiplier, rounded twice, plus `zero`. With `rectified`, a product below zero only keeps from
// being positive.
Value rescale(Value x, const Multiplier& by, bool rectified = false, int zero = 0);

// a * b / 2^(bits - 1), with halves rounded up.
Value high_product(Value a, Value b, int bits = 32);
// x / 2^count, with halves rounded away from zero.
Value rounding_shift(Value x, const Operand& count);
// x * 2^count.
Value saturating_shift(Value x, int count, int bits = 32);
Value leading_zeros(Value x);

// These take `integer_bits` before the point, and give none.
Value exp_of_negative(Value x, int integer_bits, int bits = 32);
Value logistic16(Value x, int integer_bits);
Value tanh16(Value x, int integer_bits);
// 1 / (1 + x) for x in [0, 1).
Value reciprocal_of_one_plus(Value x, int bits = 32);

// 1 / sqrt(x) for a whole number; 1 for any below 2.
Multiplier inverse_square_root(Value x);

}  // namespace ingot::tflite
