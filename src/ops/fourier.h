#pragma once

#include "ir/ops.h"

// Complex numbers and Fourier transforms.
namespace ingot {

// The IR has no complex type, so the parts are two tensors of one type.
struct Complex {
  Value re, im;

  bool operator==(const Complex&) const = default;
};

inline Complex operator+(const Complex& a, const Complex& b) { return {a.re + b.re, a.im + b.im}; }
inline Complex operator-(const Complex& a, const Complex& b) { return {a.re - b.re, a.im - b.im}; }
inline Complex operator*(const Complex& a, const Complex& b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
Complex operator/(const Complex& a, const Complex& b);
inline Complex conjugate(const Complex& z) { return {z.re, -z.im}; }

// The size of the transformed axis must be fixed. Inverses divide by it.
Complex fft(const Complex& z, int axis);
Complex inverse_fft(const Complex& z, int axis);
// The first n / 2 + 1 terms for n real numbers.
Complex real_fft(Value x, int axis);
// Crops the terms to length / 2 + 1, or pads them with zeros.
Value inverse_real_fft(const Complex& z, int axis, int64_t length);

}  // namespace ingot
