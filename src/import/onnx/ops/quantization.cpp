#include "import/onnx/op_table.h"
#include "import/onnx/quantized.h"
#include "import/onnx/rescaling.h"
#include "ir/builder.h"
#include "ir/fold.h"
#include "ops/integer_products.h"
#include "ops/maths.h"
#include "ops/movement.h"
#include "ops/normalization.h"
#include "ops/packed_weights.h"
#include "ops/products.h"

namespace ingot::onnx {
namespace {

// A scale or a zero point, for the whole tensor or for each position on an axis, shaped to broadcast.
Value per_axis(Value parameter, int64_t axis, int rank) {
  return product(parameter.shape()) == 1 ? reshape(parameter, {})
                                         : along_axis(parameter, normalize_axis(axis, rank), rank);
}

// As above, or for each block of an axis, by the attributes of QuantizeLinear and DequantizeLinear.
Value spread_over(const Call& c, Value x, Value parameter) {
  const int64_t block = c.integer("block_size", 0), stated = c.integer("axis", 1);
  require(block >= 0, "a block cannot have the size {}", block);
  if (block == 0) return broadcast_to(per_axis(parameter, stated, x.rank()), x.shape());
  const int axis = normalize_axis(stated, x.rank());
  require_equal(parameter.dim(axis), ceil_div(x.dim(axis), block), "there must be a scale for each block");
  return broadcast_to(slice(repeat_elements(parameter, axis, block), axis, 0, x.dim(axis)), x.shape());
}

// Rounds a real number of steps, and saturates.
Value quantized(Value steps, Value zero_point, DType dtype) {
  require(is_integer(dtype) && size_of(dtype) <= 2, "cannot quantise to {}", dtype);
  const std::optional<Tensor> known = zero_point ? known_splat(zero_point) : std::nullopt;
  const bool shifts = zero_point && (!known || known->real(0) != 0 || zero_point.rank() > steps.rank());
  const Value shifted = shifts ? round_even(steps) + cast(zero_point, steps.dtype()) : round_even(steps);
  return cast(clip(shifted, min_integer(dtype), max_integer(dtype)), dtype);
}

// As int32.
Value centred(Value x, Value zero_point) {
  require(is_integer(x.dtype()) && size_of(x.dtype()) <= 4, "{} is not a quantised type", x.dtype());
  return zero_point ? cast(x, DType::I32) - cast(zero_point, DType::I32) : cast(x, DType::I32);
}

// Bytes pass between convolutions with their channels last. Arithmetic on them is rebuilt in that order, so
// that it joins the convolution before it, and the moves cancel.
class ChannelsLast {
 public:
  static Value if_it_helps(Value x) {
    ChannelsLast mover;
    if (x.rank() < 3 || !mover.meets_move(x)) return x;
    return move_axis(mover.moved(x), -1, 1);
  }

 private:
  static constexpr size_t kMostNodes = 64;

  bool meets_move(Value x) {
    if (!x.as<Elementwise>())
      return x.as<View>() && x.operand(0).rank() == x.rank() && x == move_axis(x.operand(0), -1, 1);
    if (inner_.size() == kMostNodes || !inner_.emplace(x, Value{}).second) return false;
    bool found = false;
    for (const Value operand : x.node->operands) found |= meets_move(operand);
    return found;
  }

  Value moved(Value x) {
    const auto known = inner_.find(x);
    if (known == inner_.end()) return move_axis(x, 1, -1);
    if (known->second) return known->second;
    Values operands;
    for (const Value operand : x.node->operands) operands.push_back(moved(operand));
    return known->second = Builder::current().add(x.node->primitive, operands);
  }

  std::unordered_map<Value, Value, ValueHash> inner_;
};

Value lower_quantize(const Call& c) {
  const DType precision = c.dtype("precision", c[1].dtype());
  require(is_float(precision), "a scale cannot be {}", precision);
  const auto rounded = [&](Value x) { return widen(cast(x, precision)); };
  const Value scale = rounded(spread_over(c, c[0], c[1]));
  const Value steps =
      precision == DType::F32 ? in_steps_of(rounded(c[0]), scale) : rounded(rounded(c[0]) / scale);
  return ChannelsLast::if_it_helps(quantized(steps, c.has(2) ? spread_over(c, c[0], c[2]) : Value{},
                                             c.dtype("output_dtype", c.has(2) ? c[2].dtype() : DType::U8)));
}

// Four bits are held in eight.
Value integer_input(const Call& c, size_t position) {
  return c.has(position) && holds<Nibbles>(c.input(position)) ? c.input_as<Nibbles>(position).widened
                                                              : c.optional(position);
}

Value lower_dequantize(const Call& c) {
  const Value x = c.has(0) ? integer_input(c, 0) : c[0], zero = integer_input(c, 2), scale = c[1];
  const int64_t block = c.integer("block_size", 0);
  const DType dtype = c.dtype("output_dtype", scale.dtype());
  if (block > 0 && size_of(x.dtype()) == 1 && is_integer(x.dtype()) && known_tensor(x) &&
      known_tensor(scale) && (!zero || known_tensor(zero))) {
    const Tensor zeros = constant_of(zero ? zero : full({DType::U8, scale.shape()}, 0));
    return cast(
        constant(dequantized_blocks(constant_of(x), zeros, constant_of(scale), c.axis(x.rank(), 1), block)),
        dtype);
  }
  const Value steps = centred(x, zero ? spread_over(c, x, zero) : zero);
  const Value result = cast(cast(steps, DType::F32) * widen(spread_over(c, x, scale)), dtype);
  const bool is_plain =
      block == 0 && size_of(x.dtype()) == 1 && !holds<Nibbles>(c.input(0)) && scale.dtype() == DType::F32 &&
      dtype == DType::F32 && known_tensor(scale) &&
      (!zero || (zero.dtype() == x.dtype() && product(zero.shape()) == product(scale.shape())));
  if (is_plain && product(scale.shape()) == 1) {
    c.note_dequantized(result, {x, reshape(scale, {}), zero ? reshape(zero, {}) : zero});
  } else if (is_plain) {
    c.note_dequantized(result, {x, scale, zero, normalize_axis(c.integer("axis", 1), x.rank())});
  }
  return result;
}

// ONNX Runtime's product with weights [N, blocks, bytes of a block]. It is exact, whatever accuracy is
// enough.
Value lower_matmul_n_bits(const Call& c) {
  const int64_t depth = c.integer("K"), columns = c.integer("N"), block = c.integer("block_size"),
                bits = c.integer("bits", 4);
  require(bits == 2 || bits == 4 || bits == 8, "bits must be 2, 4 or 8, not {}", bits);
  require(depth > 0 && columns > 0 && block >= 16 && std::has_single_bit<uint64_t>(block),
          "K and N must be positive, and block_size a power of two from 16 on");
  require(!c.has(4), "g_idx is not supported");
  const Dim blocks = ceil_div(depth, block);
  const auto rows_of = [&](size_t position, const Dim& length) {
    require(product(c[position].shape()) == length * columns,
            "input {} must have {} elements for each of {} columns", position, length, columns);
    return constant_of(c[position]).reshaped({columns, length.value()});
  };
  const auto numbers_in = [&](size_t position, const Dim& stored, const Dim& count) {
    require(c[position].dtype() == DType::U8, "input {} must be uint8, not {}", position,
            c[position].dtype());
    return unpacked(rows_of(position, ceil_div(stored * bits, 8)), static_cast<int>(bits), count.value(),
                    DType::U8);
  };
  const Tensor codes = numbers_in(1, blocks * block, depth);
  const Tensor zeros = !c.has(3) ? constant_of(full({DType::U8, {columns, blocks}}, 1 << (bits - 1)))
                       : is_float(c[3].dtype()) ? rows_of(3, blocks)
                                                : numbers_in(3, blocks, blocks);
  const Value y =
      matmul(c[0], constant(dequantized_blocks(codes, zeros, rows_of(2, blocks), 1, block)), false, true);
  return c.has(5) ? y + c[5] : y;
}

Values lower_dynamic_quantize(const Call& c) {
  const Dequantized x = dynamically_quantized(c[0]);
  return {x.codes, x.scale, x.zero};
}

// A vector beside the left operand of a product has an element for each row.
Value per_row(Value parameter) {
  return parameter && parameter.rank() == 1 ? per_axis(parameter, 0, 2) : parameter;
}
Value per_column(Value parameter) {
  return parameter && parameter.rank() == 1 ? per_axis(parameter, 0, 1) : parameter;
}

// Moves bytes and their int32 zero point together, from one signedness to the other.
std::pair<Value, Value> as_bytes(DType dtype, Value x, Value zero_point) {
  require(is_integer(x.dtype()) && size_of(x.dtype()) == 1, "{} is not a quantised type", x.dtype());
  const Value zero = zero_point ? cast(zero_point, DType::I32) : integer_scalar(DType::I32, 0);
  if (x.dtype() == dtype) return {x, zero};
  return {with_signedness(x, dtype), zero + (is_signed(dtype) ? -128 : 128)};
}

bool is_known_zero(Value x) {
  const std::optional<Tensor> known = known_tensor(x);
  return known && known->integers() == Extents(known->size(), 0);
}

// Scales and zero points are shaped for matrices, so `multiply` gets a vector as one row or one column.
Value as_matrix_product(Value left, Value right, const std::function<Value(Value, Value)>& multiply) {
  require(left.rank() > 0 && right.rank() > 0, "cannot multiply the shapes {} and {}", left.shape(),
          right.shape());
  const bool is_row = left.rank() == 1, is_column = right.rank() == 1;
  Value result = multiply(is_row ? expand_dims(left, 0) : left, is_column ? expand_dims(right, 1) : right);
  if (is_row) result = squeeze(result, result.rank() - 2);
  return is_column ? squeeze(result, result.rank() - 1) : result;
}

// CPUs multiply unsigned by signed bytes, so the zero points are taken off after the product.
Value integer_matmul(Value left, Value left_zero, Value right, Value right_zero) {
  const auto [a, a_zero] = as_bytes(DType::U8, left, per_row(left_zero));
  const auto [b, b_zero] = as_bytes(DType::I8, right, per_column(right_zero));
  require_equal(a.dim(-1), b.dim(-2),
                fmt::format("cannot multiply the shapes {} and {}", a.shape(), b.shape()));
  const Value products =
      b.as<Constant>() ? matmul(in_fours(a), in_fours(move_axis(b, -2, -1)), false, true) : matmul(a, b);
  const Value sums = products + -a_zero * sum(centred(b, b_zero), {-2}, true);
  return is_known_zero(b_zero) ? sums : sums - b_zero * sum(cast(a, DType::I32), {-1}, true);
}

// The result has its channels last, as byte products need them. Between two layers the moves cancel.
Value integer_convolution(const Call& c, Value x, Value x_zero, Value weights, Value weights_zero) {
  Windows windows = convolution_windows(c, x, weights);
  for (Window& window : windows) --window.axis;
  const auto [a, a_zero] = as_bytes(DType::U8, move_axis(x, 1, -1), x_zero ? reshape(x_zero, {}) : x_zero);
  const auto [b, b_zero] = as_bytes(DType::I8, move_axis(weights, 1, -1),
                                    weights_zero ? per_axis(weights_zero, 0, weights.rank()) : weights_zero);
  if (a.dim(-1) != b.dim(-1))
    return convolution_of_differences(centred(a, a_zero), {centred(b, b_zero), -1, 0}, windows);
  const Value fill = cast(a_zero, DType::U8);
  const Value offset = -a_zero * sum(centred(b, b_zero), axis_range(1, b.rank()));
  if (is_known_zero(b_zero)) return byte_convolution(a, b, windows, fill) + offset;
  // Both products read the same padded copy of x.
  const auto multiply = [&, padded = in_fours(a)](Value by) {
    return byte_convolution(padded, in_fours(by), windows, fill);
  };
  const Value sums = multiply(b) + offset;
  return sums - multiply(full({DType::I8, joined(Shape{1}, part(b.shape(), 1))}, 1)) * flatten(b_zero);
}

// Inputs 6 and 7 of the QLinear ops are the result's scale and zero point.
Value requantized(const Call& c, Value sums, Value scale) {
  return quantized(cast(sums, scale.dtype()) * (scale / per_row(c[6])), per_row(c[7]), c[7].dtype());
}

Value lower_qlinear_matmul(const Call& c) {
  return as_matrix_product(c[0], c[3], [&](Value left, Value right) {
    return requantized(c, integer_matmul(left, c[2], right, c[5]), per_row(c[1]) * per_column(c[4]));
  });
}

Value lower_matmul_integer(const Call& c) {
  return as_matrix_product(c[0], c[1], [&](Value left, Value right) {
    return integer_matmul(left, c.optional(2), right, c.optional(3));
  });
}

Value lower_qlinear_conv(const Call& c) {
  const Value sums = integer_convolution(c, c[0], c[2], c[3], c[5]);
  const Value biased = c.has(8) ? shifted_integers(sums, along_axis(c[8], -1, sums.rank())) : sums;
  return move_axis(requantized(c, biased, reshape(c[1], {}) * per_axis(c[4], -1, sums.rank())), -1, 1);
}

// Whether activations with one scale meet weights with one for each output, in a sum that int32 holds.
bool can_multiply_bytes(const Dequantized* x, const Dequantized* weights, int output_axis) {
  constexpr int64_t kMostTerms = INT32_MAX / (255 * 255);
  if (!x || !weights || x->axis >= 0 || x->codes.as<Constant>() || !weights->codes.as<Constant>() ||
      (weights->axis >= 0 && weights->axis != output_axis) || weights->codes.rank() <= output_axis)
    return false;
  const int64_t outputs = weights->codes.dim(output_axis).value();
  // The product of the scales is rounded, which must not take it out of range.
  const std::vector<double> scales = constant_of(x->scale * weights->scale).reals();
  return outputs > 0 && product(weights->codes.shape()).value() / outputs <= kMostTerms &&
         std::ranges::all_of(scales, [](double scale) { return std::isnormal(static_cast<float>(scale)); });
}

}  // namespace

Value real_values(const Dequantized& x) { return cast(centred(x.codes, x.zero), DType::F32) * x.scale; }

Value bytes_for(Value x, Value scale, Value zero, DType dtype) {
  return ChannelsLast::if_it_helps(quantized(in_steps_of(x, scale), zero, dtype));
}

Dequantized dynamically_quantized(Value x) {
  const Axes all = axis_range(0, x.rank());
  const Value low = minimum(reduce(ScalarOp::Min, x, all), 0),
              high = maximum(reduce(ScalarOp::Max, x, all), 0);
  const Value scale = select(equal(low, high), 1, (high - low) / 255);
  const Value zero_point = quantized(-low / scale, {}, DType::U8);
  return {quantized(x / scale, zero_point, DType::U8), scale, zero_point};
}

Value scaled_product(const Dequantized& left, const Dequantized& right) {
  require(product(left.scale.shape()) == 1, "the left operand must have one scale");
  return as_matrix_product(left.codes, right.codes, [&](Value a, Value b) {
    const Value scale = reshape(left.scale, {}) * per_column(right.scale);
    return cast(integer_matmul(a, left.zero, b, right.zero), scale.dtype()) * scale;
  });
}

Value convolution_of_bytes(const Call& c, Value x, Value weights, Value bias) {
  const Dequantized *a = c.dequantized(x), *b = c.dequantized(weights);
  if (!can_multiply_bytes(a, b, 0) || x.rank() < 3 || x.rank() != weights.rank() ||
      x.dim(1) != weights.dim(1))
    return {};
  const Value sums = integer_convolution(c, a->codes, a->zero, b->codes, b->zero);
  const Value y = cast(sums, DType::F32) * (a->scale * b->scale);
  return move_axis(bias ? y + along_axis(bias, y.rank() - 1, y.rank()) : y, -1, 1);
}

Value product_of_bytes(const Call& c, Value x, Value weights, bool transposes_weights) {
  const Dequantized *a = c.dequantized(x), *b = c.dequantized(weights);
  if (weights.rank() != 2 || x.rank() < 2 || !can_multiply_bytes(a, b, transposes_weights ? 0 : 1)) return {};
  const Value codes = transposes_weights ? transpose(b->codes, {1, 0}) : b->codes;
  return scaled_product(*a, {codes, b->scale, b->zero});
}

Value max_pool_of_bytes(const Call& c, Value x, Windows windows) {
  const Dequantized* source = c.dequantized(x);
  if (!source || source->axis >= 0 || !(constant_of(source->scale).real(0) > 0)) return {};
  for (Window& window : windows) {
    // A window of padding alone would give a byte, and not minus infinity.
    if (window.dilation != 1 || !surely_at_most(max(window.before, window.after) + 1, window.taps)) return {};
    --window.axis;
  }
  const Value greatest = move_axis(max_pool(move_axis(source->codes, 1, -1), windows), -1, 1);
  return real_values({greatest, source->scale, source->zero});
}

Ops quantization_ops() {
  using enum Takes;
  return {
      {"QuantizeLinear: saturate", Anything, lower_quantize},  // That applies to 8-bit floats alone.
      {"DequantizeLinear", Anything, lower_dequantize},
      {"com.microsoft.MatMulNBits: accuracy_level", Floats, lower_matmul_n_bits},
      {"DynamicQuantizeLinear", Floats, lower_dynamic_quantize},
      {"MatMulInteger", Numbers, lower_matmul_integer},
      {"ConvInteger", Numbers,
       [](const Call& c) {
         return move_axis(integer_convolution(c, c[0], c.optional(2), c[1], c.optional(3)), -1, 1);
       }},
      {"QLinearMatMul", Numbers, lower_qlinear_matmul},
      {"QLinearConv", Numbers, lower_qlinear_conv},
  };
}

}  // namespace ingot::onnx
