// The layers that ONNX Runtime's optimisers fuse, spelt out again.
#include "import/onnx/op_table.h"
#include "import/onnx/quantized.h"
#include "ir/equal_sizes.h"
#include "ops/checks.h"
#include "ops/maths.h"
#include "ops/movement.h"
#include "ops/normalization.h"
#include "ops/products.h"

namespace ingot::onnx {
namespace {

Value plus_optional(const Call& c, Value x, size_t position) { return c.has(position) ? x + c[position] : x; }
Value as_op(const Call& c, const std::string& name) { return tensor_in(op_named(name).lower(c).data.at(0)); }

Value activated(const Call& c, Value x, const std::vector<double>& settings) {
  const std::string name = c.choice("activation", {"", "Relu", "Tanh", "Sigmoid", "LeakyRelu", "Elu", "Clip",
                                                   "HardSigmoid", "Softplus", "Softsign"});
  const auto setting = [&](size_t position) {
    require(position < settings.size(), "the activation {} lacks a parameter", name);
    return settings[position];
  };
  if (name == "Relu") return relu(x);
  if (name == "Tanh") return tanh(x);
  if (name == "Sigmoid") return sigmoid(x);
  if (name == "LeakyRelu") return leaky_relu(x, setting(0));
  if (name == "Elu") return elu(x, setting(0));
  if (name == "Clip") return clip(x, setting(0), setting(1));
  if (name == "HardSigmoid") return clip(x * setting(0) + setting(1), 0, 1);
  if (name == "Softplus") return softplus(x);
  return name == "Softsign" ? softsign(x) : x;
}

Value lower_fused_gemm(const Call& c) {
  std::vector<double> settings;
  for (const std::string_view name : {"activation_alpha", "activation_beta"}) {
    if (c.has_attribute(name)) settings.push_back(c.real(name));
  }
  return activated(c, as_op(c, "Gemm"), settings);
}

Value lower_fused_matmul(const Call& c) {
  const auto batch_first = [&](Value x, std::string_view attribute) {
    if (!c.flag(attribute)) return x;
    require(x.rank() >= 3 && c[0].rank() == c[1].rank(), "{} needs operands of one rank, of 3 or more",
            attribute);
    return move_axis(x, 0, x.rank() - 2);
  };
  const Value y = matmul(batch_first(c[0], "transBatchA"), batch_first(c[1], "transBatchB"),
                         c.flag("transA") && c[0].rank() > 1, c.flag("transB") && c[1].rank() > 1);
  return y * c.real("alpha", 1);
}

Values lower_skip_normalization(const Call& c, bool centres) {
  require(!c.wants(1) && !c.wants(2), "the mean and the deviation are only for training");
  const Value x = plus_optional(c, c[0] + c[1], centres ? 4 : 3);
  const Axes last{normalize_axis(-1, x.rank())};
  const double epsilon = c.real("epsilon", 1e-12F);
  const Value y = centres ? plus_optional(c, standardize(x, last, epsilon) * c[2], 3)
                          : x * rsqrt(mean(square(x), last, true) + epsilon) * c[2];
  return {y, x, x, x};
}

Values lower_embedding_normalization(const Call& c) {
  require(c[0].rank() == 2, "the ids have the shape {} where a matrix is needed", c[0].shape());
  const auto rows = [&](size_t table, Value ids) {
    return widen(gather(c[table], {checked_index(ids, c[table].dim(0))}, 0));
  };
  Value x = rows(2, c[0]) + rows(3, c.has(8) ? c[8] : iota(DType::I32, c[0].dim(1)));
  if (c.has(1)) x = x + rows(4, c[1]);
  const Value y = standardize(x, {2}, c.real("epsilon", 1e-12F)) * widen(c[5]) + widen(c[6]);
  const Value lengths =
      c.has(7) ? sum(cast(equal(c[7], 1), DType::I32), {1}) : zeros({DType::I32, {c[0].dim(0)}});
  return {cast(y, c[2].dtype()), lengths, cast(x, c[2].dtype())};
}

// Each is [batch, heads, steps, size]. The keys and values start with those of earlier calls.
struct Heads {
  Value queries, keys, values;
  Dim past;
};

Value in_heads(const Call& c, Value x) {
  const int64_t heads = c.integer("num_heads");
  require(x.rank() == 3 && heads > 0, "the shape {} cannot be split into {} heads", x.shape(), heads);
  return to_heads(x, heads);
}

// A mask is the number of keys in each row, or a flag for each key, or one for each query and key.
Value is_visible(Value mask, const Shape& scores) {
  const std::string_view differs = "the mask does not fit the keys";
  if (mask.rank() == 1) {
    require_same(mask.dim(0), scores[0], "a mask of lengths must have one for each row");
    return positions_along(scores, 3, mask.dtype()) < along_axis(mask, 0, 4);
  }
  require(mask.rank() == 2 || mask.rank() == 3, "a mask of shape {} is not supported", mask.shape());
  const Value flags = expand_dims(with_size(mask, mask.rank() - 1, scores[3], differs) > 0, 1);
  return mask.rank() == 2 ? expand_dims(flags, 1) : flags;
}

Value attended(const Call& c, const Heads& heads, Value mask, Value bias) {
  const DType dtype = heads.queries.dtype();
  const double scale = c.real("scale", 0);
  Value scores = matmul(heads.queries, heads.keys, false, true) *
                 (scale == 0 ? rsqrt(size_as(heads.queries.dim(3), dtype)) : scalar(dtype, scale));
  const Shape shape = scores.shape();
  const Value hiding = scalar(dtype, c.real("mask_filter_value", -10000));
  if (mask) scores = scores + select(is_visible(mask, shape), 0, hiding);
  if (bias) scores = scores + bias;
  if (c.flag("unidirectional")) {
    const Value last = positions_along(shape, 2) + size_scalar(heads.past, DType::I32);
    scores = select(positions_along(shape, 3) <= last, scores, lowest(dtype));
  }
  return from_heads(matmul(softmax(scores, -1), heads.values));
}

// From the three projections side by side.
Values packed_attention(const Call& c, Value projected, Value mask, Value past, Value bias) {
  require(!c.flag("do_rotary") && !c.flag("past_present_share_buffer"),
          "rotary embeddings and a shared buffer for the past are not supported");
  require(projected.rank() == 3, "the input needs three axes");
  const Extents stated = c.integers("qkv_hidden_sizes");
  require(stated.empty() || stated.size() == 3, "qkv_hidden_sizes must have three sizes");
  const Values parts =
      split(projected, 2, stated.empty() ? Shape(3, floor_div(projected.dim(2), 3)) : shape_of(stated));
  Heads heads{in_heads(c, parts[0]), in_heads(c, parts[1]), in_heads(c, parts[2])};
  if (past) {
    require(past.rank() == 5, "the past has the shape {} where five axes are needed", past.shape());
    heads = {heads.queries, concat({take(past, 0, 0), heads.keys}, 2),
             concat({take(past, 0, 1), heads.values}, 2), past.dim(3)};
  }
  const Value y = attended(c, heads, mask, bias);
  return c.wants(1) ? Values{y, stack({heads.keys, heads.values}, 0)} : Values{y};
}

Values lower_packed_attention(const Call& c) {
  require(!c.has(6), "past_sequence_length is not supported");
  return packed_attention(c, plus_optional(c, matmul(c[0], c[1]), 2), c.optional(3), c.optional(4),
                          c.optional(5));
}

Values lower_quantized_attention(const Call& c) {
  const Value projected = scaled_product({c[0], c[3], c.optional(6)}, {c[1], c[4], c.optional(7)}) + c[2];
  return packed_attention(c, projected, c.optional(5), c.optional(8), {});
}

Values lower_multi_head_attention(const Call& c) {
  require(c.has(1) && c.has(2) && !c.has(8) && !c.has(9),
          "packed inputs, past_sequence_length and cache_indirection are not supported");
  Values parts;
  Dim start;
  for (const Value x : {c[0], c[1], c[2]}) {
    // Keys and values that are in heads already have their bias too.
    if (x.rank() == 4 && !parts.empty()) {
      parts.push_back(x);
      continue;
    }
    require(x.rank() == 3, "the shape {} needs three axes", x.shape());
    parts.push_back(in_heads(c, c.has(3) ? x + slice(c[3], 0, start, x.dim(2)) : x));
    start += x.dim(2);
  }
  Heads heads{parts[0], parts[1], parts[2]};
  if (c.has(6)) heads = {parts[0], concat({c[6], parts[1]}, 2), concat({c[7], parts[2]}, 2), c[6].dim(2)};
  if (c.flag("unidirectional"))
    require_equal(parts[0].dim(2), parts[1].dim(2), "causal attention needs as many new keys as queries");
  return {attended(c, heads, c.optional(4), c.optional(5)), heads.keys, heads.values};
}

}  // namespace

Ops fused_ops() {
  using enum Takes;
  return {
      {"com.microsoft.FusedConv", Floats,
       [](const Call& c) {
         return activated(c, plus_optional(c, as_op(c, "Conv"), 3), c.reals("activation_params"));
       }},
      {"com.microsoft.FusedGemm", Floats, lower_fused_gemm},
      {"com.microsoft.FusedMatMul", Floats, lower_fused_matmul},
      {"com.microsoft.Gelu", Floats, [](const Call& c) { return gelu(c[0], false); }},
      {"com.microsoft.BiasGelu", Floats, [](const Call& c) { return gelu(c[0] + c[1], false); }},
      {"com.microsoft.FastGelu", Floats, [](const Call& c) { return gelu(plus_optional(c, c[0], 1), true); }},
      {"com.microsoft.QuickGelu", Floats,
       [](const Call& c) { return c[0] * sigmoid(c[0] * c.real("alpha", 1.702F)); }},
      {"com.microsoft.SkipLayerNormalization", Floats,
       [](const Call& c) { return lower_skip_normalization(c, true); }},
      {"com.microsoft.SkipSimplifiedLayerNormalization", Floats,
       [](const Call& c) { return lower_skip_normalization(c, false); }},
      // ONNX Runtime puts this one in the standard domain.
      {"SimplifiedLayerNormalization", Anything, [](const Call& c) { return as_op(c, "RMSNormalization"); }},
      {"com.microsoft.EmbedLayerNormalization: mask_index_type", Anything, lower_embedding_normalization},
      {"com.microsoft.Attention: rotary_embedding_dim", Floats, lower_packed_attention},
      {"com.microsoft.QAttention", Anything, lower_quantized_attention},
      {"com.microsoft.MultiHeadAttention", Floats, lower_multi_head_attention},
  };
}

}  // namespace ingot::onnx
