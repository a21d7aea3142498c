// The tree ensembles of ai.onnx.ml. Where its text leaves a classifier open, these follow ONNX Runtime.
#include "import/onnx/ops/listed_trees.h"
#include "import/onnx/ops/scores.h"
#include "ops/maths.h"
#include "ops/ordering.h"

namespace ingot::onnx {
namespace {

// In the order in which TreeEnsemble numbers them.
enum class Aggregate : uint8_t { Average, Sum, Min, Max };

Value features_of(const Call& c) {
  return as_rows(c[0].dtype() == DType::F64 ? c[0] : cast(c[0], DType::F32));
}

Value aggregated(const ListedTrees& trees, Value x, Aggregate aggregate) {
  if (aggregate >= Aggregate::Min)
    return trees.extremes(x, aggregate == Aggregate::Min ? ScalarOp::Min : ScalarOp::Max);
  return aggregate == Aggregate::Sum ? trees.sums(x) : trees.sums(x) / trees.count();
}

Value plus_bases(Value scores, const std::vector<double>& bases) {
  if (bases.empty()) return scores;
  require(scores.dim(1) == std::ssize(bases), "there are {} base_values for {} targets", bases.size(),
          scores.dim(1));
  return scores + real_vector(scores.dtype(), bases);
}

Value lower_tree_regressor(const Call& c) {
  const std::string name = c.choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"});
  const Aggregate aggregate = name == "SUM"       ? Aggregate::Sum
                              : name == "AVERAGE" ? Aggregate::Average
                              : name == "MIN"     ? Aggregate::Min
                                                  : Aggregate::Max;
  const Value scores =
      aggregated(ListedTrees::by_ids(c, "target_", c.integer("n_targets", 1)), features_of(c), aggregate);
  return cast(post_transformed(plus_bases(scores, reals_or_tensor(c, "base_values")), post_transform_of(c)),
              DType::F32);
}

Value lower_tree_ensemble(const Call& c) {
  const int64_t aggregate = c.integer("aggregate_function", 1);
  const int64_t transform = c.integer("post_transform", 0);
  require(aggregate >= 0 && aggregate <= static_cast<int>(Aggregate::Max),
          "aggregate_function = {} is not supported", aggregate);
  require(transform >= 0 && transform <= static_cast<int>(PostTransform::Probit),
          "post_transform = {} is not supported", transform);
  const Value scores = aggregated(ListedTrees::by_places(c, c.integer("n_targets", 1)), features_of(c),
                                  static_cast<Aggregate>(aggregate));
  return post_transformed(scores, static_cast<PostTransform>(transform));
}

struct Classified {
  Value places, scores;
};

// Converters vote for one of two classes alone. Its score is a probability if no weight is negative, and else
// a margin.
Classified classify_by_one_score(const ListedTrees& trees, Value sums, int64_t voted,
                                 const std::vector<double>& bases, PostTransform transform) {
  bool is_probability = true;
  for (const std::vector<ListedTrees::Vote>& votes : trees.leaves())
    is_probability &= std::ranges::none_of(votes, [](const auto& vote) { return vote.weight < 0; });
  const Value score = plus_bases(slice(sums, 1, voted, 1), {bases.begin(), bases.begin() + !bases.empty()});
  const Value places = squeeze(score > (is_probability ? 0.5 : 0), 1);
  if (voted == 1) return {places, post_transformed(sums, transform)};
  if (bases.size() == 2)
    return {places, post_transformed(concat({score, zeros(score.type())}, 1), transform)};
  require(transform != PostTransform::Probit, "PROBIT of one score for two classes is not supported");
  if (transform == PostTransform::Logistic) return {places, sigmoid(concat({-score, score}, 1))};
  return {places, concat({is_probability ? 1 - score : -score, score}, 1)};
}

Data lower_tree_classifier(const Call& c) {
  const ClassLabels labels(c, "classlabels_int64s");
  const ListedTrees trees = ListedTrees::by_ids(c, "class_", labels.count);
  const std::vector<double> bases = reals_or_tensor(c, "base_values");
  const PostTransform transform = post_transform_of(c);
  const Value x = features_of(c);
  const Value sums = trees.sums(x);
  const Extents voted = c.integers("class_ids");
  Classified result;
  const auto is_alone = [&](int64_t place) { return std::ranges::count(voted, place) == std::ssize(voted); };
  if (labels.count == 2 && bases.size() <= 2 && (is_alone(0) || (is_alone(1) && bases.empty()))) {
    result = classify_by_one_score(trees, sums, is_alone(0) ? 0 : 1, bases, transform);
  } else {
    const Value scores = plus_bases(sums, bases);
    const Value rivals = bases.empty() && c.wants(0) ? select(trees.has_votes(x), scores, -HUGE_VAL) : scores;
    result = {arg_extreme(ScalarOp::Max, rivals, 1), post_transformed(scores, transform)};
  }
  return {labels.of(c, result.places), cast(result.scores, DType::F32)};
}

}  // namespace

Ops forest_ops() {
  using enum Takes;
  return {
      {"ai.onnx.ml.TreeEnsemble: nodes_hitrates", Floats, lower_tree_ensemble},
      {"ai.onnx.ml.TreeEnsembleClassifier: nodes_hitrates nodes_hitrates_as_tensor", Anything,
       lower_tree_classifier},
      {"ai.onnx.ml.TreeEnsembleRegressor: nodes_hitrates nodes_hitrates_as_tensor", Anything,
       lower_tree_regressor},
      {"ai.onnx.ml.ZipMap: classlabels_int64s classlabels_strings", Anything,
       [](const Call& c) { return c[0]; }},
  };
}

}  // namespace ingot::onnx
