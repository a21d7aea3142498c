// Fourier transforms and their windows. A last axis of size 2 holds complex numbers, and of size 1 real ones.
#include <numbers>

#include "import/onnx/op_table.h"
#include "ops/fourier.h"
#include "ops/maths.h"
#include "ops/movement.h"
#include "ops/windows.h"

namespace ingot::onnx {
namespace {

Value transform(Value x, int axis, bool inverse, bool one_sided) {
  const int64_t parts = x.dim(-1).value();
  require(parts == 1 || parts == 2, "the last axis of the shape {} must have the size 1 or 2", x.shape());
  require(axis < x.rank() - 1, "the last axis cannot be transformed");
  require(!one_sided || parts == 1, "a one-sided transform takes real numbers");
  const Value re = take(x, -1, 0);
  const Complex z{re, parts == 2 ? take(x, -1, 1) : zeros(re.type())};
  const Complex result = one_sided ? real_fft(re, axis) : inverse ? inverse_fft(z, axis) : fft(z, axis);
  return stack({result.re, result.im}, -1);
}

// In float64, so that the terms which should cancel do so to within float32's last place.
Value lower_dft(const Call& c) {
  Value x = cast(c[0], DType::F64);
  const int axis = normalize_axis(c.opset() < 20 ? c.integer("axis", 1)
                                  : c.has(2)     ? integer_of(c[2])
                                                 : -2,
                                  x.rank());
  const bool inverse = c.flag("inverse"), one_sided = c.flag("onesided");
  const Dim length = c.has(1) ? integer_of(c[1]) : inverse && one_sided ? 2 * (x.dim(axis) - 1) : x.dim(axis);
  require_at_most(1, length, "a transform cannot be empty");
  if (inverse && one_sided) {
    require(x.dim(-1).value() == 2 && axis < x.rank() - 1,
            "an inverse one-sided transform takes complex numbers");
    const Value signal = inverse_real_fft({take(x, -1, 0), take(x, -1, 1)}, axis, length.value());
    return cast(expand_dims(signal, -1), c[0].dtype());
  }
  x = pad_with_zeros(x, axis, 0, length - x.dim(axis));
  return cast(transform(x, axis, inverse, one_sided), c[0].dtype());
}

Value lower_stft(const Call& c) {
  const Value signal = c[0].rank() == 2 ? expand_dims(c[0], 2) : c[0];
  require(signal.rank() == 3, "a signal cannot have the shape {}", signal.shape());
  const Dim length = c.has(3) ? integer_of(c[3]) : c.has(2) ? c[2].dim(0) : signal.dim(1);
  const Window window = Window{1, length, integer_of(c[1])}.valid(signal.dim(1));
  const Value frames = sliding_windows(signal, {window}, scalar(signal.dtype(), 0));
  return transform(c.has(2) ? frames * reshape(c[2], {length, 1}) : frames, 2, false,
                   c.flag("onesided", true));
}

// a0 - a1 cos(t) + a2 cos(2 t), over one turn.
Value cosine_window(const Call& c, double a0, double a1, double a2) {
  const Dim size = dim_of(c[0]);
  require_at_most(0, size, "a window cannot have a negative size");
  const Value period = size_as(c.flag("periodic", true) ? size : size - 1, DType::F64);
  const Value angles = iota(DType::F64, size) * (2 * std::numbers::pi) / period;
  return cast(a0 - a1 * cos(angles) + a2 * cos(2 * angles), c.dtype("output_datatype", DType::F32));
}

Value lower_hamming_window(const Call& c) {
  return c.opset() < 29 ? cosine_window(c, 25.0 / 46, 21.0 / 46, 0)
                        : cosine_window(c, c.real("alpha", 0.54F), c.real("beta", 0.46F), 0);
}

}  // namespace

Ops signal_ops() {
  return {
      {"DFT", Takes::Floats, lower_dft},
      {"STFT", Takes::Floats, lower_stft},
      {"HannWindow", Takes::Anything, [](const Call& c) { return cosine_window(c, 0.5, 0.5, 0); }},
      {"HammingWindow", Takes::Anything, lower_hamming_window},
      {"BlackmanWindow", Takes::Anything, [](const Call& c) { return cosine_window(c, 0.42, 0.5, 0.08); }},
  };
}

}  // namespace ingot::onnx
