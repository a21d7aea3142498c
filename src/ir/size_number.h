#pragma once

#include "ir/primitives.h"

// Numbers of any type that sizes alone decide, and the elementwise ops on them.
namespace ingot {

// A float is a ratio for as long as that is exact, which lets the algebra see that ceil(n / 4.0) * 4 is a
// multiple of 4. After that it is the formula of its bits, which rounds as the source does.
struct SizeNumber {
  enum class Form {
    Exact,     // value / divisor, and the divisor is a power of two. Integers and bools have this form.
    Quotient,  // value / divisor, rounded. It lies between the same integers as before the rounding.
    Bits,      // The value is a float of float_op()'s.
  };

  Dim value;
  Dim divisor = 1;
  Form form = Form::Exact;
  int sign = 0;  // For Bits: 1 or -1 if the sign bit is known.
};

class SizeArithmetic {
 public:
  // Nothing for a type that it does not compute with.
  std::optional<SizeNumber> element_of(const Tensor& dense, int64_t position);
  // `dtype` is that of the last operand. Nothing for an op whose result it cannot give exactly.
  std::optional<SizeNumber> apply(const Elementwise& op, DType dtype,
                                  const std::vector<SizeNumber>& operands);

  // The results hold for the sizes at which none of these is negative.
  const std::vector<Dim>& slacks() const { return slacks_; }

 private:
  bool fits(const Dim& whole, DType dtype);
  void require_within_sizes(const SizeNumber& bits);
  std::optional<Dim> on_integers(ScalarOp op, const Dim& a, const Dim& b);
  std::optional<SizeNumber> on_ratios(ScalarOp op, DType dtype, const SizeNumber& a, const SizeNumber& b);
  std::optional<SizeNumber> quotient(DType dtype, const SizeNumber& a, const SizeNumber& b);
  std::optional<SizeNumber> on_bits(ScalarOp op, DType dtype, const SizeNumber& a, const SizeNumber& b);
  std::optional<SizeNumber> converted(const SizeNumber& x, DType from, DType to);

  std::vector<Dim> slacks_;
};

}  // namespace ingot
