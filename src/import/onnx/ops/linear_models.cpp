// The linear models and support vector machines of ai.onnx.ml, as ONNX Runtime computes them.
#include <numeric>

#include "import/onnx/ops/scores.h"
#include "ops/ordering.h"

namespace ingot::onnx {
namespace {

Value float_rows(const Call& c) { return as_rows(cast(c[0], DType::F32)); }

Value dots(Value x, Value vectors) { return contract(x, {0, 2}, vectors, {1, 2}, {0, 1}); }

Value linear_scores(const Call& c, int64_t count) {
  const Value x = float_rows(c);
  const Value products = dots(x, floats_shaped(c, "coefficients", {count, x.dim(1).value()}));
  return c.reals("intercepts").empty() ? products : products + floats_shaped(c, "intercepts", {count});
}

// The scores of two classes from that of the second. Only Logistic changes that one, as in ONNX Runtime.
Value scores_of_both(Value score, PostTransform transform) {
  require(transform != PostTransform::Probit, "PROBIT of one score for two classes is not supported");
  return transform == PostTransform::Logistic ? sigmoid(concat({-score, score}, 1))
                                              : concat({1 - score, score}, 1);
}

Data lower_linear_classifier(const Call& c) {
  const ClassLabels labels(c, "classlabels_ints");
  const int64_t count = c.reals("intercepts").empty() ? labels.count : std::ssize(c.reals("intercepts"));
  const Value scores = linear_scores(c, count);
  const PostTransform transform = post_transform_of(c);
  if (count == labels.count && count > 1)
    return {labels.of(c, arg_extreme(ScalarOp::Max, scores, 1)), post_transformed(scores, transform)};
  require(count == 1 && labels.count == 2, "there are {} intercepts for {} classes", count, labels.count);
  return {labels.of(c, squeeze(scores, 1) > 0), scores_of_both(scores, transform)};
}

// Of each row with each of so many support vectors.
Value kernel_values(const Call& c, int64_t count) {
  const Value x = float_rows(c);
  const Value vectors = floats_shaped(c, "support_vectors", {count, x.dim(1).value()});
  const std::string kernel = c.choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  std::vector<double> parameters = c.reals("kernel_params");
  require(parameters.empty() || parameters.size() == 3, "kernel_params has {} values, and should have 3",
          parameters.size());
  parameters.resize(3);
  const double gamma = parameters[0];
  if (kernel == "RBF") return exp(-gamma * sum(square(expand_dims(x, 1) - vectors), {2}));
  if (kernel == "LINEAR") return dots(x, vectors);
  const Value inner = gamma * dots(x, vectors) + parameters[1];
  return kernel == "POLY" ? power(inner, scalar(DType::F32, parameters[2])) : tanh(inner);
}

Value lower_svm_regressor(const Call& c) {
  const int64_t count = c.integer("n_supports", 0);
  require(post_transform_of(c) == PostTransform::None, "a post_transform is not supported");
  const Value inputs = count > 0 ? kernel_values(c, count) : float_rows(c);
  const Value score = dots(inputs, floats_shaped(c, "coefficients", {1, inputs.dim(1).value()})) +
                      floats_shaped(c, "rho", {1});
  return c.flag("one_class") ? select(score > 0, 1, scalar(DType::F32, -1)) : score;
}

// From the chance [rows, i, j] that class i beats class j, by the second method of Wu, Lin and Weng. Each row
// stops where LIBSVM would.
Value coupled_probabilities(Value wins) {
  constexpr int64_t kMostRounds = 100;
  const Dim classes = wins.dim(1);
  const Value places = iota(DType::I32, classes);
  const Value own = sum(square(wins), {1});
  const Value q =
      select(equal(places, expand_dims(places, 1)), expand_dims(own, 1), -wins * transpose(wins, {0, 2, 1}));
  const auto refine = [&](Value, const Values& before) {
    const Value p = before[0];
    const Value slopes = sum(q * expand_dims(p, 1), {2});
    const Value level = sum(p * slopes, {1}, true);
    const auto move = [&](Value i, const Values& now) {
      const auto at = [&](Value x) { return expand_dims(gather(x, {i}, 1), 1); };
      const Value step = (now[2] - at(now[1])) / at(own);
      return Values{select(equal(cast(places, DType::I64), i), now[0] + step, now[0]) / (1 + step),
                    (now[1] + step * gather(q, {i}, 1)) / (1 + step),
                    (now[2] + step * (step * at(own) + 2 * at(now[1]))) / (1 + step) / (1 + step)};
    };
    const Value is_settled =
        reduce(ScalarOp::Max, abs(slopes - level), {1}, true) < 0.005 / static_cast<double>(classes.value());
    return Values{select(is_settled, p, repeat(classes, {p, slopes, level}, move)[0])};
  };
  return repeat(kMostRounds, {full(own.type(), 1 / static_cast<double>(classes.value()))}, refine)[0];
}

// One machine decides between each pair of classes.
struct ClassPairs {
  Tensor weights;        // [pairs, support vectors]
  Tensor first, second;  // [pairs, classes], with a 1 for the pair's class.
  Tensor numbers;        // [classes, classes]

  ClassPairs(const Extents& sizes, const Tensor& coefficients) {
    const int64_t classes = std::ssize(sizes);
    const int64_t vectors = coefficients.shape()[1];
    const int64_t pairs = classes * (classes - 1) / 2;
    weights = Tensor(DType::F32, {pairs, vectors});
    first = Tensor(DType::F32, {pairs, classes});
    second = first.clone();
    numbers = Tensor(DType::I32, {classes, classes});
    Extents starts(classes + 1);
    std::partial_sum(sizes.begin(), sizes.end(), starts.begin() + 1);
    for (int64_t i = 0, pair = 0; i < classes; ++i) {
      for (int64_t j = i + 1; j < classes; ++j, ++pair) {
        for (const auto& [own, row] : {std::pair(i, j - 1), std::pair(j, i)}) {
          for (int64_t vector = starts[own]; vector < starts[own + 1]; ++vector)
            weights.set_element(pair * vectors + vector, coefficients, row * vectors + vector);
        }
        first.set_real(pair * classes + i, 1);
        second.set_real(pair * classes + j, 1);
        for (const int64_t place : {i * classes + j, j * classes + i}) numbers.set_integer(place, pair);
      }
    }
  }
};

Data lower_svm_classifier(const Call& c) {
  const ClassLabels labels(c, "classlabels_ints");
  const PostTransform transform = post_transform_of(c);
  require(!c.integers("vectors_per_class").empty(),
          "a machine with no support vectors is not supported; LinearClassifier is");
  const Extents sizes = c.integers("vectors_per_class", labels.count);
  require(labels.count > 1 &&
              std::ranges::all_of(sizes, [](int64_t size) { return size >= 0 && size <= INT32_MAX; }),
          "vectors_per_class is damaged");
  const int64_t vectors = std::accumulate(sizes.begin(), sizes.end(), int64_t{0});
  const ClassPairs pairs(sizes, constant_of(floats_shaped(c, "coefficients", {labels.count - 1, vectors})));
  const Extents each{pairs.weights.shape()[0]};
  const Value scores =
      dots(kernel_values(c, vectors), constant(pairs.weights)) + floats_shaped(c, "rho", each);
  const Value votes =
      sum(select(expand_dims(scores, 2) > 0, constant(pairs.first), constant(pairs.second)), {1});
  const Datum label = labels.of(c, arg_extreme(ScalarOp::Max, votes, 1));
  if (!c.reals("prob_a").empty()) {
    const Value chances =
        clip(sigmoid(-(scores * floats_shaped(c, "prob_a", each) + floats_shaped(c, "prob_b", each))), 1e-7,
             1 - 1e-7);
    const Value by_pair = gather(chances, {constant(pairs.numbers)}, 1);
    const Value j = iota(DType::I32, labels.count);
    const Value i = expand_dims(j, 1);
    return {label,
            post_transformed(coupled_probabilities(select(i < j, by_pair, select(i > j, 1 - by_pair, 0))),
                             transform)};
  }
  if (labels.count > 2) return {label, post_transformed(scores, transform)};
  return {label, transform == PostTransform::None ? concat({-scores, scores}, 1)
                                                  : scores_of_both(scores, transform)};
}

}  // namespace

Ops linear_model_ops() {
  using enum Takes;
  return {
      {"ai.onnx.ml.LinearClassifier: multi_class", Anything, lower_linear_classifier},
      {"ai.onnx.ml.LinearRegressor", Anything,
       [](const Call& c) {
         return post_transformed(linear_scores(c, c.integer("targets", 1)), post_transform_of(c));
       }},
      {"ai.onnx.ml.SVMClassifier: prob_b", Anything, lower_svm_classifier},
      {"ai.onnx.ml.SVMRegressor: kernel_type kernel_params support_vectors", Anything, lower_svm_regressor},
  };
}

}  // namespace ingot::onnx
