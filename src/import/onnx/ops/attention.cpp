#include <cmath>

#include "import/onnx/op_table.h"
#include "ops/indexing.h"
#include "ops/maths.h"
#include "ops/movement.h"
#include "ops/normalization.h"
#include "ops/products.h"

namespace ingot::onnx {
namespace {

// As [batch, heads, steps, size], from that or from [batch, steps, heads * size].
Value split_heads(const Call& c, Value x, std::string_view attribute) {
  const int64_t heads = c.integer(attribute, 0);
  if (x.rank() == 4) return x;
  require(x.rank() == 3 && heads > 0, "the shape {} needs four axes, or three and {}", x.shape(), attribute);
  return to_heads(x, heads);
}

Value merge_heads(Value x, int rank) { return rank == 4 ? x : from_heads(x); }

// Neighbouring heads of `a` share one head of `b`.
Value grouped_product(Value a, Value b, bool transpose_b) {
  if (a.dim(1) == b.dim(1)) return matmul(a, b, false, transpose_b);
  require(b.dim(1) != 0, "there are no heads");
  const Value groups = split_axis(a, 1, {b.dim(1), floor_div(a.dim(1), b.dim(1))});
  return merge_axes(matmul(groups, expand_dims(b, 2), false, transpose_b), 1, 2);
}

// Which keys each query may see by their positions. No value if it sees all.
Value visible_keys(const Call& c, const Shape& shape) {
  Value kept;
  const auto keep = [&](Value also) { kept = kept ? kept & also : also; };
  const Value key = positions_along(shape, 3, DType::I64);
  Value offset = size_scalar(c.has(4) ? c[4].dim(2) : 0, DType::I64);
  if (c.has(6)) {
    const Value filled = along_axis(cast(checked_index(c[6], shape[3] + 1), DType::I64), 0, 4);
    keep(key < filled);
    if (!c.has(4)) offset = filled - size_scalar(shape[2], DType::I64);
  }
  const Value ahead = key - (positions_along(shape, 2, DType::I64) + offset);
  if (c.flag("is_causal")) keep(ahead <= 0);
  const int64_t left = c.integer("left_window_size", -1), right = c.integer("right_window_size", -1);
  require(left >= -1 && right >= -1, "a window cannot have the size {}", std::min(left, right));
  if (left >= 0) keep(ahead >= -left);
  if (right >= 0) keep(ahead <= right);
  return kept;
}

// The mask as numbers to add. A short last axis hides the later keys, but in opset 23 one of size 1
// broadcasts.
Value mask_bias(const Call& c, const Dim& keys, DType dtype) {
  const Value hidden = scalar(dtype, -HUGE_VAL);
  const Value bias = c[3].dtype() == DType::Bool ? select(c[3], 0, hidden) : cast(c[3], dtype);
  const bool broadcasts = c.opset() < 24;
  if (bias.rank() == 0) return expand_dims(bias, 0);
  const Dim length = bias.dim(-1);
  if (length == keys || (broadcasts && length == 1)) return bias;
  require_at_most(length, broadcasts ? max(keys, 1) : keys, "the mask is longer than the keys");
  const Value padded = pad(bias, -1, 0, keys - length, hidden);
  if (!broadcasts || length.is_constant()) return padded;
  return select(equal(size_scalar(length, DType::I64), 1), reduce(ScalarOp::Max, bias, {-1}, true), padded);
}

// What is added to the scores. No value if nothing is.
Value score_bias(const Call& c, const Type& scores) {
  const Value bias = c.has(3) ? mask_bias(c, scores.shape[3], scores.dtype) : Value{};
  const Value visible = visible_keys(c, scores.shape);
  if (!visible) return bias;
  const Value by_position = select(visible, 0, scalar(scores.dtype, -HUGE_VAL));
  return bias ? bias + by_position : by_position;
}

// A query that sees no key gives zeros. Before opset 25, ONNX Runtime takes the least finite number to hide
// one.
Value without_blind_queries(const Call& c, Value weights, Value bias) {
  if (!c.has(3) && !c.has(6) && c.integer("left_window_size", -1) < 0) return weights;
  const Value hiding = c.opset() < 25 ? widen(lowest(c[0].dtype())) : scalar(bias.dtype(), -HUGE_VAL);
  return select(reduce(ScalarOp::Max, bias, {-1}, true) <= hiding, 0, weights);
}

Values lower_attention(const Call& c) {
  require(is_float(c[0].dtype()), "the op takes floats, not {}", c[0].dtype());
  const Value query = widen(split_heads(c, c[0], "q_num_heads"));
  const auto after_past = [&](size_t position, size_t past) {
    const Value x = split_heads(c, c[position], "kv_num_heads");
    return c.has(past) ? concat({c[past], x}, 2) : x;
  };
  const Value key = after_past(1, 4), value = after_past(2, 5);
  const DType dtype = query.dtype();
  const Value scale =
      c.has_attribute("scale") ? scalar(dtype, c.real("scale")) : rsqrt(size_as(query.dim(3), dtype));

  const Value scores = grouped_product(query * scale, widen(key), true);
  const double cap = c.real("softcap", 0);
  const Value capped = cap > 0 ? tanh(scores / cap) * cap : scores;
  const Value bias = score_bias(c, scores.type());
  const Value biased = bias ? capped + bias : capped;
  const DType precision = c.dtype("softmax_precision", dtype) == DType::F64 ? DType::F64 : dtype;
  const Value weights = without_blind_queries(c, cast(softmax(cast(biased, precision), -1), dtype), bias);
  const Value y = merge_heads(grouped_product(weights, cast(value, dtype), false), c[0].rank());

  const Values stages{scores, capped, biased, weights};
  const int64_t shown = c.integer("qk_matmul_output_mode", 0);
  require(shown >= 0 && shown < std::ssize(stages), "qk_matmul_output_mode = {} is not supported", shown);
  return {cast(y, c[0].dtype()), key, value, cast(stages[shown], c[0].dtype())};
}

// As float32 [batch, steps, heads, size].
Value unpacked_heads(Value x, int64_t heads) {
  require(x.rank() == 3, "the shape {} needs three axes", x.shape());
  return split_axis(cast(x, DType::F32), 2, {heads, floor_div(x.dim(2), heads)});
}

// Each head keeps a matrix [key size, value size], which every step decays, corrects and reads.
Values lower_linear_attention(const Call& c) {
  const int64_t query_heads = c.integer("q_num_heads"), key_heads = c.integer("kv_num_heads");
  const int64_t stated = c.integer("v_num_heads", 0), heads = stated == 0 ? key_heads : stated;
  require(query_heads > 0 && key_heads > 0 && heads > 0 && heads % key_heads == 0 &&
              (stated == 0 ? query_heads % key_heads == 0 : query_heads == key_heads),
          "{} query heads, {} key heads and {} value heads do not fit", query_heads, key_heads, heads);
  const std::string rule = c.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  require(c.has(4) == rule.starts_with("gated") && c.has(5) == rule.ends_with("delta"),
          "the decay and beta inputs do not fit the update rule '{}'", rule);
  const Value packed_queries = repeat_elements(unpacked_heads(c[0], query_heads), 2, heads / key_heads);
  const Value queries = split_axis(packed_queries, 2, {heads, query_heads / key_heads});
  const Value keys = repeat_elements(unpacked_heads(c[1], key_heads), 2, heads / key_heads);
  const Value values = unpacked_heads(c[2], heads);
  const Value decays = c.has(4) ? exp(unpacked_heads(c[4], heads)) : Value{};
  const Dim batch = values.dim(0), steps = values.dim(1);
  for (const Value other : {queries, keys}) require_equal(other.dim(1), steps, "the inputs differ in length");
  for (const size_t gate : {4, 5}) {
    if (c.has(gate)) require_equal(c[gate].dim(1), steps, "the inputs differ in length");
  }

  const Shape state_shape{batch, heads, keys.dim(3), values.dim(3)};
  Values carried{c.has(3) ? cast(c[3], DType::F32) : zeros({DType::F32, state_shape}),
                 zeros({DType::F32, {batch, steps, heads, queries.dim(3), values.dim(3)}})};
  if (c.wants(2)) carried.push_back(insert_repeats(zeros({DType::F32, state_shape}), 1, steps));
  carried = repeat(steps, carried, [&](Value step, const Values& now) {
    const auto current = [&](Value x) { return gather(x, {step}, 1); };
    const Value key = current(keys);
    Value state = decays ? now[0] * expand_dims(current(decays), 3) : now[0];
    Value update = current(values);
    if (c.has(5)) {
      const Value recalled = contract(state, {0, 1, 2, 3}, key, {0, 1, 2}, {0, 1, 3});
      update = expand_dims(current(cast(c[5], DType::F32)), 2) * (update - recalled);
    }
    state = state + expand_dims(key, 3) * expand_dims(update, 2);
    Values next{state, scatter(now[1], matmul(current(queries), state), {step}, std::nullopt, 1)};
    if (c.wants(2)) next.push_back(scatter(now[2], state, {step}, std::nullopt, 1));
    return next;
  });
  const double scale = c.real("scale", 0);
  const Value y =
      carried[1] * (scale == 0 ? rsqrt(size_as(keys.dim(3), DType::F32)) : scalar(DType::F32, scale));
  const DType state_type = c[c.has(3) ? 3 : 0].dtype();
  Values results{cast(merge_axes(y, 2, 3), c[0].dtype()), cast(carried[0], state_type)};
  if (c.wants(2)) results.push_back(cast(carried[2], state_type));
  return results;
}

Value lower_rotary_embedding(const Call& c) {
  const Value x = split_heads(c, c[0], "num_heads");
  const int64_t stated = c.integer("rotary_embedding_dim", 0);
  const Dim rotated = stated == 0 ? x.dim(3) : stated, half = floor_div(rotated, 2);
  const Values parts = split(x, 3, {half * 2, x.dim(3) - rotated});
  const auto table = [&](size_t position) {
    const Value rows =
        c.has(3) ? gather(c[position], {checked_index(c[3], c[position].dim(0))}, 0) : c[position];
    require_equal(rows.dim(2), half, "the caches must have half as many columns as are rotated");
    return expand_dims(rows, 1);
  };
  const Value cosine = table(1), sine = table(2);
  const bool interleaved = c.flag("interleaved");
  const int pair_axis = interleaved ? 4 : 3;
  const Value pairs = split_axis(parts[0], 3, interleaved ? Shape{half, 2} : Shape{2, half});
  const Value a = take(pairs, pair_axis, 0), b = take(pairs, pair_axis, 1);
  const Value turned = merge_axes(stack({cosine * a - sine * b, sine * a + cosine * b}, pair_axis), 3, 2);
  return merge_heads(concat({turned, parts[1]}, 3), c[0].rank());
}

}  // namespace

Ops attention_ops() {
  return {{"Attention", Takes::Anything, lower_attention},
          {"LinearAttention: chunk_size", Takes::Anything, lower_linear_attention},
          {"RotaryEmbedding", Takes::Floats, lower_rotary_embedding}};
}

}  // namespace ingot::onnx
