#include "import/onnx/ops/scores.h"

#include "ops/maths.h"
#include "ops/normalization.h"

namespace ingot::onnx {
namespace {

// ONNX Runtime's, which is Winitzki's estimate.
Value probit(Value share) {
  constexpr double kShape = 0.147;
  const Value x = 2 * share - 1;
  const Value logarithm = log((1 - x) * (1 + x));
  const Value half = 2 / (3.14159F * 0.147F) + 0.5 * logarithm;
  return 1.41421356 * select(x < 0, -1, scalar(x.dtype(), 1)) *
         sqrt(sqrt(square(half) - 1 / kShape * logarithm) - half);
}

Value softmax_of_nonzeros(Value scores) {
  const Value most = reduce(ScalarOp::Max, scores, {1}, true);
  const Value counts = abs(scores) > 1e-7;
  const Value raised = exp(scores - most);
  return select(counts, raised, scores * exp(-most)) / sum(select(counts, raised, 0), {1}, true);
}

}  // namespace

Value as_rows(Value x) {
  require(x.rank() == 1 || x.rank() == 2, "the input has {} axes, and should have 1 or 2", x.rank());
  return x.rank() == 1 ? expand_dims(x, 0) : x;
}

Value floats_shaped(const Call& call, std::string_view name, const Extents& shape) {
  const std::vector<double> values = call.reals(name);
  require(std::ssize(values) == product(shape), "{} has {} values, which do not fill the shape {}", name,
          values.size(), shape_of(shape));
  return constant(Tensor::from_reals(DType::F32, shape, values));
}

PostTransform post_transform_of(const Call& call) {
  const std::initializer_list<const char*> names{"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"};
  return static_cast<PostTransform>(std::ranges::find(names, call.choice("post_transform", names)) -
                                    names.begin());
}

Value post_transformed(Value scores, PostTransform transform) {
  if (transform == PostTransform::Probit) return probit(scores);
  if (transform == PostTransform::None || scores.dim(1) == 1) return scores;
  if (transform == PostTransform::Logistic) return sigmoid(scores);
  return transform == PostTransform::Softmax ? softmax(scores, 1) : softmax_of_nonzeros(scores);
}

ClassLabels::ClassLabels(const Call& call, std::string_view name_of_integers)
    : integers(call.integers(name_of_integers)),
      count(std::max(std::ssize(integers), std::ssize(call.texts("classlabels_strings")))) {
  require(count > 0, "the classes have no labels");
}

Datum ClassLabels::of(const Call& call, Value places) const {
  if (!call.wants(0)) return {};
  if (integers.empty())
    return call.fault(
        Error("labels that are strings are not supported; give --fetch with the name of the scores, which "
              "are in the labels' order"));
  return gather(integer_vector(DType::I64, integers), {cast(places, DType::I32)}, 0);
}

}  // namespace ingot::onnx
