#pragma once

#include <cstdint>
#include <string_view>

#include "ir/dtype.h"

namespace ingot {

// What an Elementwise node does to each element. Every op is defined for every input.
enum class ScalarOp : uint8_t {
  Add,  // Integers wrap.
  Sub,
  Mul,
  Div,  // Integers truncate; x / 0 is 0.
  Rem,  // Has the dividend's sign; for integers x % 0 is 0.
  Pow,  // For integers, a negative exponent gives 1 / x^n truncated.
  Max,  // NaN wins.
  Min,
  Neg,
  Abs,
  And,
  Or,
  Xor,
  Not,
  ShiftLeft,  // The count is clamped to [0, bits).
  ShiftRight,
  PopCount,
  Floor,
  RoundEven,
  Sqrt,
  Exp,
  Expm1,
  Log,
  Log1p,
  Tanh,
  Sigmoid,
  Erf,
  Erfc,
  Lgamma,
  Sin,
  Cos,
  Tan,
  Atan2,
  Equal,
  Less,
  LessEqual,
  Select,      // (condition, if true, if false)
  MulAddHigh,  // For int32: the upper half of a * b + c in 64 bits, with c read as unsigned.
  Cast,        // Floats truncate towards zero, then wrap; NaN and overflow give the least int32 or int64.
  Bitcast,     // Between types of one size.
  Check,       // Only in kernels: (holds, number) reports the check of that number unless it holds.
};

struct ScalarOpInfo {
  std::string_view name;
  int arity;
  bool takes_bool;
  bool gives_bool;
  int cost;  // Rough count of vector instructions.
  // Null if the op does not take floats, or integers.
  double (*on_reals)(double, double);
  int64_t (*on_integers)(int64_t, int64_t, DType);

  bool accepts(DType dtype) const {
    return is_float(dtype) ? on_reals && !is_half(dtype)
                           : on_integers && (takes_bool || dtype != DType::Bool);
  }
};

const ScalarOpInfo& info_of(ScalarOp op);

}  // namespace ingot
