#include "ops/fourier.h"

#include <bit>
#include <cmath>
#include <complex>
#include <numbers>

#include "ops/maths.h"
#include "ops/movement.h"
#include "ops/normalization.h"
#include "support/error.h"

namespace ingot {
namespace {

// A matrix product of this size costs less than a further pass over the data.
constexpr int64_t kLargestRadix = 32;
// A larger prime goes by Bluestein's convolution.
constexpr int64_t kLargestDensePrime = 256;
constexpr int64_t kLongestTransform = int64_t{1} << 24;

// exp(-2 pi i turn(row, column) / period), exact on the axes.
Complex unit_roots(DType dtype, const Extents& shape, int64_t period,
                   const std::function<int64_t(int64_t, int64_t)>& turn) {
  Tensor re(dtype, shape);
  Tensor im(dtype, shape);
  for (int64_t i = 0, size = re.size(); i < size; ++i) {
    const int64_t step = turn(i / shape.back(), i % shape.back()) % period;
    const double angle = -2 * std::numbers::pi * static_cast<double>(step) / static_cast<double>(period);
    const bool on_axis = 4 * step % period == 0;
    re.set_real(i, on_axis ? std::round(std::cos(angle)) : std::cos(angle));
    im.set_real(i, on_axis ? std::round(std::sin(angle)) : std::sin(angle));
  }
  return {constant(re), constant(im)};
}

// In this file a real tensor has no imaginary part.
template <class Function>
Complex on_parts(const Complex& z, Function function) {
  return {function(z.re), z.im ? function(z.im) : Value{}};
}

// Multiplies an axis by the DFT matrix. The new axis takes the place `to`.
Complex dense_transform(const Complex& z, int axis, int to) {
  const int64_t n = z.re.dim(axis).value();
  const Complex matrix = unit_roots(z.re.dtype(), {n, n}, n, std::multiplies());
  const int rank = z.re.rank();
  Axes result = axis_range(0, rank);
  result.erase(result.begin() + axis);
  result.insert(result.begin() + to, rank);
  const auto times = [&](Value x, Value m) {
    return contract(x, axis_range(0, rank), m, {axis, rank}, result);
  };
  if (!z.im) return {times(z.re, matrix.re), times(z.re, matrix.im)};
  return {times(z.re, matrix.re) - times(z.im, matrix.im), times(z.re, matrix.im) + times(z.im, matrix.re)};
}

int64_t first_radix(int64_t n) {
  for (int64_t radix = kLargestRadix; radix > 1; --radix) {
    // Leaving a factor of 2 or 3 for last would make a poor matrix product.
    if (n % radix == 0 && radix * radix <= 2 * n) return radix;
  }
  for (int64_t radix = kLargestRadix + 1; radix <= kLargestDensePrime; ++radix) {
    if (n % radix == 0) return radix;
  }
  return 0;
}

Complex transform_last(const Complex& z);

// Transforms, in place, numbers whose count is a power of two.
void transform_known(std::vector<std::complex<double>>& z) {
  const size_t n = z.size();
  for (size_t i = 1, mirrored = 0; i < n; ++i) {
    mirrored ^= n - (n >> (std::countr_zero(i) + 1));
    if (i < mirrored) std::swap(z[i], z[mirrored]);
  }
  std::vector<std::complex<double>> roots;
  for (size_t half = 1; half < n; half *= 2) {
    roots.resize(half);
    for (size_t k = 0; k < half; ++k)
      roots[k] = std::polar(1.0, -std::numbers::pi * static_cast<double>(k) / static_cast<double>(half));
    for (size_t start = 0; start < n; start += 2 * half) {
      for (size_t k = 0; k < half; ++k) {
        const std::complex<double> odd = z[start + half + k] * roots[k];
        z[start + half + k] = z[start + k] - odd;
        z[start + k] += odd;
      }
    }
  }
}

// The transform of the conjugate chirp, mirrored around 0. Constant folding would take far longer over it.
Complex chirp_spectrum(DType dtype, int64_t n, int64_t size) {
  Tensor re(dtype, {size});
  Tensor im(dtype, {size});
  std::vector<std::complex<double>> z(size);
  for (int64_t k = 0; k < n; ++k) {
    const double turn = static_cast<double>(k * k % (2 * n)) / static_cast<double>(n);
    z[k] = z[(size - k) % size] = std::polar(1.0, std::numbers::pi * turn);
  }
  transform_known(z);
  for (int64_t k = 0; k < size; ++k) {
    re.set_real(k, z[k].real());
    im.set_real(k, z[k].imag());
  }
  return {constant(re), constant(im)};
}

Complex bluestein(const Complex& z) {
  const int64_t n = z.re.dim(-1).value();
  const auto size = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * n - 1)));
  const Complex chirp = unit_roots(z.re.dtype(), {n}, 2 * n, [](int64_t, int64_t k) { return k * k; });
  const Complex weighted = z.im ? z * chirp : Complex{z.re * chirp.re, z.re * chirp.im};
  const Complex padded = on_parts(weighted, [&](Value x) { return pad_with_zeros(x, -1, 0, size - n); });
  const Complex convolved = inverse_fft(transform_last(padded) * chirp_spectrum(z.re.dtype(), n, size), -1);
  return on_parts(convolved, [&](Value x) { return slice(x, -1, 0, n); }) * chirp;
}

// One Cooley-Tukey step splits n into radix * rest. The digits of the result collect after the untransformed
// axis.
Complex transform_digits(const Complex& z, int axis) {
  const int64_t n = z.re.dim(axis).value();
  const int64_t radix = n <= kLargestRadix ? n : first_radix(n);
  if (radix == n) return dense_transform(z, axis, axis);
  if (radix == 0) {
    const Complex moved = bluestein(on_parts(z, [&](Value x) { return move_axis(x, axis, -1); }));
    return on_parts(moved, [&](Value x) { return move_axis(x, -1, axis); });
  }
  const int64_t rest = n / radix;
  const Complex columns = on_parts(z, [&](Value x) { return split_axis(x, axis, {radix, rest}); });
  const Shape spread = joined(Shape{rest, radix}, Shape(z.re.rank() - axis - 1, 1));
  const Complex twiddles = on_parts(unit_roots(z.re.dtype(), {rest, radix}, n, std::multiplies()),
                                    [&](Value x) { return reshape(x, spread); });
  const Complex done = transform_digits(dense_transform(columns, axis, axis + 1) * twiddles, axis);
  return on_parts(done, [&](Value x) { return merge_axes(x, axis, 2); });
}

Complex transform_last(const Complex& z) { return transform_digits(z, z.re.rank() - 1); }

}  // namespace

Complex operator/(const Complex& a, const Complex& b) {
  // Scaling keeps the divisor's square in range.
  const Value scale = maximum(abs(b.re), abs(b.im));
  const Complex unit{b.re / scale, b.im / scale};
  const Value norm = b.re * unit.re + b.im * unit.im;
  return on_parts(a * conjugate(unit), [&](Value x) { return x / norm; });
}

Complex fft(const Complex& z, int axis) {
  axis = normalize_axis(axis, z.re.rank());
  const int64_t n = z.re.dim(axis).value();
  require(n <= kLongestTransform, "a Fourier transform of {} points is over the limit of 2^24", n);
  return n == 0 ? Complex{z.re, z.re} : transform_digits(z, axis);
}

Complex inverse_fft(const Complex& z, int axis) {
  const Complex swapped = fft({z.im, z.re}, axis);
  const double scale = 1 / static_cast<double>(z.re.dim(axis).value());
  return {swapped.im * scale, swapped.re * scale};
}

Complex real_fft(Value x, int axis) {
  const int64_t n = x.dim(normalize_axis(axis, x.rank())).value();
  require(n > 0, "a real Fourier transform needs at least one point");
  const Complex z = on_parts(fft({x, {}}, axis), [&](Value all) { return slice(all, axis, 0, n / 2 + 1); });
  // The first and the middle term are real, and the sign of their zero decides their phase.
  const Value is_real = equal(iota(DType::I32, n / 2 + 1) * 2 % n, 0);
  return {z.re, select(along_axis(is_real, axis, x.rank()), 0, z.im)};
}

Value inverse_real_fft(const Complex& z, int axis, int64_t length) {
  require(length > 0, "a real Fourier transform needs at least one point");
  const Dim missing = length / 2 + 1 - z.re.dim(normalize_axis(axis, z.re.rank()));
  const Complex half = on_parts(z, [&](Value x) { return pad_with_zeros(x, axis, 0, missing); });
  const int64_t mirrored = (length - 1) / 2;
  const Complex other =
      conjugate(on_parts(half, [&](Value x) { return slice(x, axis, mirrored, mirrored, -1); }));
  return inverse_fft({concat({half.re, other.re}, axis), concat({half.im, other.im}, axis)}, axis).re;
}

}  // namespace ingot
