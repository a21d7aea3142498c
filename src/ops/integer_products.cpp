#include "ops/integer_products.h"

#include "ir/fold.h"
#include "ops/movement.h"

namespace ingot {
namespace {

constexpr int kByteSign = 128;
// With fewer, vectors may have to lie across places, whose words must then be aligned.
constexpr int64_t kFewestOutputsForMergedTaps = 8;

// The uint8 tensor from which with_signedness made this int8 one, if it did.
Value unsigned_source(Value x) {
  if (x.dtype() != DType::I8 || !x.is(ScalarOp::Cast) || x.operand(0).dtype() != DType::U8) return {};
  const Value flipped = x.operand(0);
  const std::optional<Tensor> bits =
      flipped.is(ScalarOp::Xor) ? known_splat(flipped.operand(1)) : std::nullopt;
  return bits && bits->integer(0) == kByteSign ? flipped.operand(0) : Value{};
}

bool is_broadcast_constant(Value x) { return x.before<View>().as<Constant>() != nullptr; }

}  // namespace

Value with_signedness(Value bytes, DType dtype) {
  if (bytes.dtype() == dtype) return bytes;
  const Value source = unsigned_source(bytes);
  return source ? source : cast(cast(bytes, DType::U8) ^ kByteSign, dtype);
}

Value less_zero_point(Value x, Value zero) {
  if (const Value source = unsigned_source(x)) return less_zero_point(source, zero + kByteSign);
  const std::optional<Tensor> known = known_splat(zero);
  return known && known->integer(0) == 0 && zero.rank() == 0 ? cast(x, DType::I32)
                                                             : cast(x, DType::I32) - zero;
}

Value shifted_integers(Value x, Value shift) {
  return x.is(ScalarOp::Add) && is_broadcast_constant(x.operand(1)) ? x.operand(0) + (x.operand(1) + shift)
                                                                    : x + shift;
}

Value in_fours(Value x) { return pad_with_zeros(x, -1, 0, floor_mod(-x.dim(-1), 4)); }

Value byte_convolution(Value x, Value weights, Windows windows, Value fill) {
  const Dim channels = x.dim(-1);
  if (Window& last = windows.back(); channels.is_constant() && channels.value() % 4 != 0 &&
                                     last.dilation == 1 &&
                                     surely_at_most(kFewestOutputsForMergedTaps, weights.dim(0))) {
    // The taps of one row lie end to end, so only their total is rounded up to fours.
    const Dim taps = last.taps * channels;
    const Dim spare = floor_mod(-taps, 4);
    x = expand_dims(merge_axes(x, last.axis, 2), -1);
    weights = expand_dims(in_fours(merge_axes(weights, last.axis, 2)), -1);
    last = {last.axis, taps + spare,           last.stride * channels.value(),
            1,         last.before * channels, last.after * channels + spare,
            last.count};
  } else {
    x = in_fours(x);
    weights = in_fours(weights);
  }
  for (Window& window : windows)
    x = pad(x, window.axis, std::exchange(window.before, 0), std::exchange(window.after, 0), fill);
  return convolution(x, {weights, -1, 0}, windows);
}

Value convolution_of_differences(Value x, const Filter& filter, const Windows& windows) {
  // Adding this to a whole float32 below 2^22 leaves it in the low bits.
  constexpr float kAligner = 0x1.8p23F;
  constexpr int kMostTaps = (1 << 22) / (255 * 255);
  Dim taps = 1;
  for (const Window& window : windows) taps *= window.taps;
  if (filter.weights.dim(filter.input_axis) != 1 || !surely_at_most(taps, kMostTaps))
    return convolution(x, filter, windows);
  // A depthwise layer has no bytes to take in fours, and floats multiply faster than int32.
  const Value sums =
      convolution(cast(x, DType::F32),
                  {cast(filter.weights, DType::F32), filter.input_axis, filter.output_axis}, windows);
  return bitcast(sums + kAligner, DType::I32) + -std::bit_cast<int32_t>(kAligner);
}

}  // namespace ingot
