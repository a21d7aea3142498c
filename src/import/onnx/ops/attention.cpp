#include <cmath>

#include "import/composites/indexing.h"
#include "import/composites/maths.h"
#include "import/composites/movement.h"
#include "import/composites/normalization.h"
#include "import/composites/products.h"
#include "import/onnx/op_table.h"

namespace ingot::onnx {
namespace {

// As [batch, heads, steps, size], from that or from [batch, steps, heads * size].
Value split_heads(const Call& c, Value x, std::string_view attribute) {
  const int64_t heads = c.integer(attribute, 0);
  if (x.rank() == 4) return x;
  require(x.rank() == 3 && heads > 0, "the shape {} needs four axes, or three and {}", x.shape(), attribute);
  return transpose(split_axis(x, 2, {heads, floor_div(x.dim(2), heads)}), {0, 2, 1, 3});
}

Value merge_heads(Value x, int rank) { return rank == 4 ? x : merge_axes(transpose(x, {0, 2, 1, 3}), 2, 2); }

// Neighbouring heads of `a` share one head of `b`.
Value grouped_product(Value a, Value b, bool transpose_b) {
  if (a.dim(1) == b.dim(1)) return matmul(a, b, false, transpose_b);
  require(b.dim(1) != 0, "there are no heads");
  const Value groups = split_axis(a, 1, {b.dim(1), floor_div(a.dim(1), b.dim(1))});
  return merge_axes(matmul(groups, expand_dims(b, 2), false, transpose_b), 1, 2);
}

// Which scores take part. No value if all do.
Value attended_places(const Call& c, const Shape& shape) {
  const Value query = positions_along(shape, 2, DType::I64), key = positions_along(shape, 3, DType::I64);
  Value kept;
  const auto keep = [&](Value also) { kept = kept ? kept & also : also; };
  if (c.has(3) && c[3].dtype() == DType::Bool) keep(pad_with_zeros(c[3], -1, 0, shape[3] - c[3].dim(-1)));
  if (c.flag("is_causal")) {
    require(!c.has(6), "runtimes disagree on where a causal mask lies when there is a nonpad_kv_seqlen");
    keep(key <= query + size_scalar(c.has(4) ? c[4].dim(2) : 0, DType::I64));
  }
  if (c.has(6)) keep(key < along_axis(c[6], 0, 4));
  return kept;
}

Values lower_attention(const Call& c) {
  const Value query = split_heads(c, c[0], "q_num_heads");
  const auto after_past = [&](size_t position, size_t past) {
    const Value x = split_heads(c, c[position], "kv_num_heads");
    return c.has(past) ? concat({c[past], x}, 2) : x;
  };
  const Value key = after_past(1, 4), value = after_past(2, 5);
  const DType dtype = query.dtype();
  const Value scale =
      c.has_attribute("scale") ? scalar(dtype, c.real("scale")) : rsqrt(size_as(query.dim(3), dtype));

  // The stages that qk_matmul_output_mode chooses from.
  Values stages{grouped_product(query * scale, key, true)};
  Value scores = stages.back();
  if (c.has(3)) require_at_most(c[3].dim(-1), key.dim(2), "the mask is longer than the keys");
  if (c.has(3) && c[3].dtype() != DType::Bool)
    scores = scores + pad(cast(c[3], dtype), -1, 0, key.dim(2) - c[3].dim(-1), scalar(dtype, -HUGE_VAL));
  const Value kept = attended_places(c, scores.shape());
  stages.push_back(kept ? select(kept, scores, -HUGE_VAL) : scores);
  const double cap = c.real("softcap", 0);
  const bool masked = kept || c.has(3);
  require(cap <= 0 || !masked, "runtimes disagree on whether softcap comes before or after a mask");
  stages.push_back(cap > 0 ? tanh(scores / cap) * cap : stages.back());
  const DType precision = c.dtype("softmax_precision", dtype) == DType::F64 ? DType::F64 : dtype;
  stages.push_back(cast(softmax(cast(stages.back(), precision), -1), dtype));

  const int64_t shown = c.integer("qk_matmul_output_mode", 0);
  require(shown >= 0 && shown < std::ssize(stages), "qk_matmul_output_mode = {} is not supported", shown);
  require(!c.wants(3) || shown != 1 || (cap <= 0 && !masked),
          "runtimes disagree on what qk_matmul_output_mode = 1 gives");
  return {merge_heads(grouped_product(stages.back(), value, false), c[0].rank()), key, value, stages[shown]};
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
  return {{"Attention", Takes::Floats, lower_attention},
          {"RotaryEmbedding", Takes::Floats, lower_rotary_embedding}};
}

}  // namespace ingot::onnx
