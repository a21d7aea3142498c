#include "import/tensorflow/op_table.h"
#include "ops/maths.h"
#include "ops/movement.h"
#include "ops/products.h"

namespace ingot::tensorflow {
namespace {

// FFT, FFT2D and FFT3D, and likewise their relatives.
int transformed_axes(const Call& c) {
  return c.node.op.ends_with("3D") ? 3 : c.node.op.ends_with("2D") ? 2 : 1;
}

Op complex_transform(std::string_view names, Complex (*transform)(const Complex&, int)) {
  return {names, [transform](const Call& c) {
            Complex z = c.complex(0);
            for (int axis = -transformed_axes(c); axis < 0; ++axis) z = transform(z, axis);
            return z;
          }};
}

Extents transform_lengths(const Call& c) {
  Extents lengths = integers_of(c[1]);
  require(std::ssize(lengths) == transformed_axes(c) && std::ranges::min(lengths) > 0,
          "[{}] are not the lengths of {} axes", fmt::join(lengths, ", "), transformed_axes(c));
  return lengths;
}

// Keeps the start of each of the last axes.
Value cropped(Value x, const Extents& lengths) {
  for (int axis = -static_cast<int>(lengths.size()); axis < 0; ++axis) {
    const int64_t length = lengths.end()[axis];
    require_at_most(length, x.dim(axis),
                    fmt::format("the shape {} is too short for the transform", x.shape()));
    x = slice(x, axis, 0, length);
  }
  return x;
}

Complex real_transform(const Call& c) {
  Complex z = real_fft(cropped(c[0], transform_lengths(c)), -1);
  for (int axis = -transformed_axes(c); axis < -1; ++axis) z = fft(z, axis);
  return z;
}

Value inverse_real_transform(const Call& c) {
  Extents terms = transform_lengths(c);
  const int64_t length = std::exchange(terms.back(), terms.back() / 2 + 1);
  Complex z{cropped(c.complex(0).re, terms), cropped(c.complex(0).im, terms)};
  for (int axis = -transformed_axes(c); axis < -1; ++axis) z = inverse_fft(z, axis);
  return inverse_real_fft(z, -1, length);
}

Complex from_parts(const Call& c) {
  const Shape shape = broadcast_shapes(c[0].shape(), c[1].shape());
  return {broadcast_to(c[0], shape), broadcast_to(c[1], shape)};
}

Complex conjugate_transpose(const Call& c) {
  const Complex z = conjugate(c.complex(0));
  const Axes order = normalize_axes(integers_of(c[1]), z.re.rank());
  return {transpose(z.re, order), transpose(z.im, order)};
}

Complex complex_exp(const Call& c) {
  const Complex z = c.complex(0);
  return {exp(z.re) * cos(z.im), select(equal(z.im, 0), z.im, exp(z.re) * sin(z.im))};
}

Complex bilinear(const Complex& a, const Complex& b, const std::function<Value(Value, Value)>& times) {
  return {times(a.re, b.re) - times(a.im, b.im), times(a.re, b.im) + times(a.im, b.re)};
}

Complex complex_matmul(const Call& c) {
  const bool left = c.flag("adj_x");
  const bool right = c.flag("adj_y");
  return bilinear(left ? conjugate(c.complex(0)) : c.complex(0),
                  right ? conjugate(c.complex(1)) : c.complex(1), [&](Value a, Value b) {
                    return matmul(a, b, left || c.flag("transpose_a"), right || c.flag("transpose_b"));
                  });
}

Complex complex_einsum(const Call& c) {
  const std::string equation = c.text("equation");
  if (c.size() == 1) return {einsum(equation, {c.complex(0).re}), einsum(equation, {c.complex(0).im})};
  return bilinear(c.complex(0), c.complex(1), [&](Value a, Value b) { return einsum(equation, {a, b}); });
}

Complex complex_ones(const Call& c) {
  return {full(c.complex(0).re.type(), 1), zeros(c.complex(0).re.type())};
}
Value complex_equal(const Call& c) {
  return equal(c.complex(0).re, c.complex(1).re) & equal(c.complex(0).im, c.complex(1).im);
}

}  // namespace

Ops spectral_ops() {
  return {
      {"Complex", from_parts},
      {"Real", [](const Call& c) { return c.complex(0).re; }},
      {"Imag", [](const Call& c) { return c.complex(0).im; }},
      {"Angle", [](const Call& c) { return atan2(c.complex(0).im, c.complex(0).re); }},
      {"ComplexAbs", [](const Call& c) { return hypot(c.complex(0).re, c.complex(0).im); }},
      {"Conj", [](const Call& c) { return conjugate(c.complex(0)); }},
      {"ConjugateTranspose",
       [](const Call& c) { return transpose(c[0], normalize_axes(integers_of(c[1]), c[0].rank())); }},
      complex_transform("FFT FFT2D FFT3D", fft),
      complex_transform("IFFT IFFT2D IFFT3D", inverse_fft),
      {"RFFT RFFT2D RFFT3D", real_transform},
      {"IRFFT IRFFT2D IRFFT3D", inverse_real_transform},
  };
}

Ops complex_variants() {
  return {
      {"BatchMatMul BatchMatMulV2 MatMul", complex_matmul},
      {"ConjugateTranspose", conjugate_transpose},
      {"Div RealDiv", [](const Call& c) { return c.complex(0) / c.complex(1); }},
      {"Einsum", complex_einsum},
      {"Equal", complex_equal},
      {"NotEqual", [](const Call& c) { return ~complex_equal(c); }},
      {"Exp", complex_exp},
      {"Inv Reciprocal", [](const Call& c) { return complex_ones(c) / c.complex(0); }},
      {"Log",
       [](const Call& c) {
         const Complex z = c.complex(0);
         return Complex{log(hypot(z.re, z.im)), atan2(z.im, z.re)};
       }},
      {"Mul", [](const Call& c) { return c.complex(0) * c.complex(1); }},
      {"OnesLike", complex_ones},
      {"Square", [](const Call& c) { return c.complex(0) * c.complex(0); }},
  };
}

}  // namespace ingot::tensorflow
