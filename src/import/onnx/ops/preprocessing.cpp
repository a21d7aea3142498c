// The ops of ai.onnx.ml that prepare features.
#include <cmath>

#include "import/onnx/ops/scores.h"
#include "ops/checks.h"
#include "ops/maths.h"
#include "ops/ordering.h"

namespace ingot::onnx {
namespace {

Value vector_of(const Tensor& values) { return constant(values.reshaped({values.size()})); }

// One value for all features, or one for each.
Value by_feature(const Tensor& values, Value x, std::string_view name) {
  require(values.size() == 1 || (x.rank() > 0 && x.dim(-1) == values.size()),
          "{} has {} values for the shape {}", name, values.size(), x.shape());
  return vector_of(values.cast(x.dtype()));
}

Tensor float_list(const Call& c, std::string_view name) {
  const std::vector<double> values = c.reals(name);
  return Tensor::from_reals(DType::F32, {std::ssize(values)}, values);
}
Tensor integer_list(const Call& c, std::string_view name) {
  const Extents values = c.integers(name);
  return Tensor::from_integers(DType::I64, {std::ssize(values)}, values);
}

Value lower_scaler(const Call& c) {
  const Value x = c[0].dtype() == DType::F64 ? c[0] : cast(c[0], DType::F32);
  return cast(
      (x - by_feature(float_list(c, "offset"), x, "offset")) * by_feature(float_list(c, "scale"), x, "scale"),
      DType::F32);
}

Value lower_imputer(const Call& c) {
  const Value x = c[0];
  const double real = c.real("replaced_value_float", 0);
  const int64_t integer = c.integer("replaced_value_int64", 0);
  const std::array lists{integer_list(c, "imputed_value_int64s"), float_list(c, "imputed_value_floats")};
  const Value is_replaced = !is_float(x.dtype()) ? equal(x, integer)
                            : std::isnan(real)   ? is_nan(x)
                                                 : equal(x, real);
  return select(is_replaced, by_feature(lists[is_float(x.dtype())], x, "imputed_value"), x);
}

Value lower_normalizer(const Call& c) {
  const Value x = cast(c[0], DType::F32);
  const std::string norm = c.choice("norm", {"MAX", "L1", "L2"});
  const Value size = norm == "MAX" ? reduce(ScalarOp::Max, with_finite_start(ScalarOp::Max, x), {-1}, true)
                                   : sum(norm == "L1" ? abs(x) : square(x), {-1}, true);
  // Rounded as ONNX Runtime does, since a forest's thresholds may follow.
  return select(equal(size, 0), x, norm == "L2" ? copy_sign(sqrt(square(x) / size), x) : x / size);
}

Value lower_binarizer(const Call& c) {
  if (is_float(c[0].dtype())) check_that(~is_nan(c[0]), "a value is NaN");
  const Value x = is_float(c[0].dtype()) ? c[0] : cast(c[0], DType::F32);
  return cast(x > c.real("threshold", 0), c[0].dtype());
}

Value lower_feature_extractor(const Call& c) {
  const Value x = c[0].rank() == 1 ? expand_dims(c[0], 0) : c[0];
  return gather(x, {checked_index(flatten(c[1]), x.dim(-1))}, x.rank() - 1);
}

// Each input is cut or padded to its width.
Value lower_feature_vectorizer(const Call& c) {
  const Extents widths = c.integers("inputdimensions", c.size());
  Values parts;
  for (size_t i = 0; i < widths.size(); ++i) {
    const Value given = cast(c[i].rank() == 1 ? expand_dims(c[i], 0) : c[i], DType::F32);
    const Value x = reshape(given, {given.dim(0), product(given.shape(), 1)});
    const Dim kept = min(x.dim(1), widths[i]);
    parts.insert(parts.end(), {slice(x, 1, 0, kept), zeros({DType::F32, {x.dim(0), widths[i] - kept}})});
  }
  return concat(parts, 1);
}

void refuse_strings(const Call& c, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names)
    require(c.texts(name).empty(), "{} has strings, which are not supported", name);
}

Value lower_one_hot_encoder(const Call& c) {
  refuse_strings(c, {"cats_strings"});
  const Value is_own =
      equal(expand_dims(cast(c[0], DType::I64), -1), vector_of(integer_list(c, "cats_int64s")));
  if (!c.flag("zeros", true)) check_that(sum(cast(is_own, DType::I32), {-1}) > 0, "a category is unknown");
  return cast(is_own, DType::F32);
}

// The keys or the values, in whichever attribute holds them.
Tensor encoder_list(const Call& c, const std::string& side) {
  refuse_strings(c, {side + "_strings"});
  const std::array lists{float_list(c, side + "_floats"), integer_list(c, side + "_int64s")};
  return c.has_attribute(side + "_tensor") ? c.tensor(side + "_tensor").dense() : lists[lists[0].size() == 0];
}

Value lower_label_encoder(const Call& c) {
  refuse_strings(c, {"classes_strings"});
  const Tensor keys = encoder_list(c, "keys");
  const Tensor values = encoder_list(c, "values");
  require(keys.size() == values.size() && keys.dtype() == c[0].dtype(),
          "the keys do not fit the values or the input");
  const std::array plain{integer_scalar(DType::I64, c.integer("default_int64", -1)),
                         scalar(DType::F32, c.real("default_float", -0.0F))};
  Value missing = c.has_attribute("default_tensor") ? reshape(constant(c.tensor("default_tensor")), {})
                                                    : plain[is_float(values.dtype())];
  missing = cast(missing, values.dtype());
  std::vector<int64_t> order;
  for (int64_t i = 0; i < keys.size(); ++i) {
    if (std::isnan(keys.real(i))) {
      missing = select(is_nan(c[0]), take(vector_of(values), 0, i), missing);
    } else {
      order.push_back(i);
    }
  }
  std::ranges::sort(order, [&](int64_t a, int64_t b) {
    return is_float(keys.dtype()) ? std::pair(keys.real(a), a) < std::pair(keys.real(b), b)
                                  : std::pair(keys.integer(a), a) < std::pair(keys.integer(b), b);
  });
  const Value sorted = integer_vector(DType::I64, order);
  return look_up(gather(vector_of(keys), {sorted}, 0), gather(vector_of(values), {sorted}, 0), c[0], missing);
}

}  // namespace

Ops preprocessing_ops() {
  using enum Takes;
  return {
      {"ai.onnx.ml.ArrayFeatureExtractor", Anything, lower_feature_extractor},
      {"ai.onnx.ml.Binarizer", Anything, lower_binarizer},
      {"ai.onnx.ml.FeatureVectorizer", Anything, lower_feature_vectorizer},
      {"ai.onnx.ml.Imputer", Anything, lower_imputer},
      {"ai.onnx.ml.LabelEncoder: default_string", Anything, lower_label_encoder},
      {"ai.onnx.ml.Normalizer", Anything, lower_normalizer},
      {"ai.onnx.ml.OneHotEncoder", Anything, lower_one_hot_encoder},
      {"ai.onnx.ml.Scaler", Anything, lower_scaler},
  };
}

}  // namespace ingot::onnx
