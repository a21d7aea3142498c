// The trees of TMVA's method BDT, and what each kind of boosting makes of them.
#include <cfloat>
#include <cmath>

#include "import/forest/tmva.h"
#include "ops/maths.h"
#include "ops/normalization.h"
#include "ops/ordering.h"
#include "support/text.h"

namespace ingot::forest::tmva {
namespace {

// In lower case.
std::string option(Xml setup, const char* name, const char* fallback) {
  const Xml found = setup.child("Options").find_child_by_attribute("name", name);
  std::string text = to_lower(found ? found.child_value() : fallback);
  std::erase_if(text, [](unsigned char c) { return std::isspace(c); });
  return text;
}

bool flag(Xml setup, const char* name, const char* fallback) {
  const std::string text = option(setup, name, fallback);
  const auto is_one_of = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::count(words, text) > 0;
  };
  require(is_one_of({"1", "t", "true", "ktrue", "0", "f", "false", "kfalse"}),
          "the option {} is '{}', and neither true nor false", name, text);
  return is_one_of({"1", "t", "true", "ktrue"});
}

float float_at(Xml node, const char* attribute) { return static_cast<float>(number_at(node, attribute)); }

Xml child_at(Xml node, char side) {
  return node.find_child([&](Xml child) { return *child.attribute("pos").value() == side; });
}

class BoostedTrees {
 public:
  BoostedTrees(Xml setup, Analysis analysis, int64_t classes, int64_t variables)
      : boosting(option(setup, "BoostType", analysis == Analysis::Regression ? "AdaBoostR2" : "AdaBoost")),
        variables_(variables) {
    constexpr std::array kKnown{"adaboost", "realadaboost", "adacost", "bagging",
                                "regboost", "adaboostr2",   "grad"};
    require(std::ranges::count(kKnown, boosting) > 0, "the BoostType '{}' is not supported", boosting);
    const Xml trees = setup.child("Weights");
    has_responses_ = number_at(trees, trees.attribute("TreeType") ? "TreeType" : "AnalysisType") == 1;
    is_weighted = boosting != "grad" && analysis != Analysis::Multiclass;
    takes_median = boosting == "adaboostr2" && analysis == Analysis::Regression;
    votes_ = is_weighted && analysis == Analysis::Classification && boosting != "realadaboost" &&
             flag(setup, "UseYesNoLeaf", "true");
    ensemble.dtype = DType::F64;
    ensemble.starts.resize(classes);
    for (const Xml tree : trees.children("BinaryTree")) {
      weights.push_back(float_at(tree, "boostWeight"));
      all_weights += weights.back();
      ensemble.trees.push_back(
          {read_nodes(tree.child("Node"), is_weighted && !takes_median ? weights.back() : 1),
           std::ssize(ensemble.trees) % classes});
    }
    require(!weights.empty(), "it has no trees");
  }

  // The variables, and then the linear form of each Fisher cut.
  Values features(Value x) const {
    const auto count = std::ssize(fisher_offsets_);
    if (count == 0) return {x};
    const Value forms =
        contract(cast(x, DType::F64), {0, 2}, real_constant(DType::F64, {count, variables_}, fisher_slopes_),
                 {1, 2}, {0, 1});
    return {x, forms + real_vector(DType::F64, fisher_offsets_)};
  }

  std::string boosting;
  bool is_weighted, takes_median;
  Ensemble ensemble;
  std::vector<double> weights;
  double all_weights = 0;
  std::vector<int64_t> leaf_numbers;  // In their trees, from left to right.

 private:
  double value_of(Xml leaf, double type) const {
    if (has_responses_) return leaf.attribute("res") ? float_at(leaf, "res") : -99;
    if (votes_) return type;
    if (leaf.attribute("purity")) return float_at(leaf, "purity");
    return float_at(leaf, "nS") / (float_at(leaf, "nS") + float_at(leaf, "nB"));
  }

  // Its `yes` is where a row goes that fails the cut, as NaN does.
  Ensemble::Node split_of(Xml node) {
    Ensemble::Node split{
        .test = Ensemble::Test::Below, .holds_if_missing = true, .threshold = float_at(node, "Cut")};
    const int coefficients = node.attribute("NCoef").as_int();
    if (coefficients == 0) {
      const double variable = number_at(node, "IVar");
      if (!(variable >= 0 && variable < static_cast<double>(variables_)))
        fail("a node cuts on variable {} of {}", variable, variables_);
      split.feature = static_cast<int32_t>(variable);
    } else {
      require(coefficients == variables_ + 1, "a Fisher cut has {} coefficients for {} variables",
              coefficients, variables_);
      split.test = Ensemble::Test::AtMost;
      split.feature = static_cast<int32_t>(variables_ + std::ssize(fisher_offsets_));
      for (int i = 0; i < coefficients; ++i)
        (i < variables_ ? fisher_slopes_ : fisher_offsets_)
            .push_back(number_at(node, fmt::format("fC{}", i).c_str()));
    }
    if (std::isnan(split.threshold)) split.test = Ensemble::Test::AtMost, split.threshold = HUGE_VAL;
    return split;
  }

  std::vector<Ensemble::Node> read_nodes(Xml root, double weight) {
    std::vector<Ensemble::Node> nodes(1);
    std::vector<std::pair<Xml, size_t>> pending{{root, 0}};
    for (int64_t leaves = 0; !pending.empty();) {
      const auto [node, place] = pending.back();
      pending.pop_back();
      if (!node) fail("tree {} lacks a node", ensemble.trees.size());
      if (const double type = std::trunc(number_at(node, "nType")); type != 0) {
        nodes[place] = ensemble.leaf(weight * value_of(node, type));
        leaf_numbers.push_back(leaves++);
        continue;
      }
      const auto left = static_cast<int32_t>(nodes.size());
      const bool passing_goes_right = number_at(node, "cType") != 0;
      nodes[place] = split_of(node);
      nodes[place].yes = left + !passing_goes_right;
      nodes[place].no = left + passing_goes_right;
      nodes.resize(left + 2);
      pending.emplace_back(child_at(node, 'r'), left + 1);
      pending.emplace_back(child_at(node, 'l'), left);
    }
    return nodes;
  }

  int64_t variables_;
  bool has_responses_, votes_;
  std::vector<double> fisher_slopes_, fisher_offsets_;
};

// The mean of the third of the trees' responses that lie around their weighted median.
Value around_median(const BoostedTrees& trees, const Values& features) {
  const int64_t count = std::ssize(trees.weights);
  const std::vector<double>& leaves = trees.ensemble.leaves;
  const Value responses =
      gather(real_vector(DType::F32, leaves), {forest_leaves(trees.ensemble, features)}, 0);
  const Ranked sorted = top_k(responses, count, 1, false);
  const Value weights =
      scan(ScalarOp::Add, gather(real_vector(DType::F64, trees.weights), {sorted.positions}, 0), 1);
  const Value places = iota(DType::I32, count);
  const Value past_median =
      reduce(ScalarOp::Min, select(weights > trees.all_weights / 2, places + 1, count), {1}, true);
  const Value is_near = (places >= past_median - (count / 6 + 1)) & (places < past_median + count / 6);
  return sum(select(is_near, cast(sorted.values, DType::F64), 0), {1}, true) /
         sum(cast(is_near, DType::F64), {1}, true);
}

// The last cut that a row fails decides it.
Value preselected(Xml trees, Value x, Value y) {
  for (int64_t i = 0; i < x.dim(1).value(); ++i) {
    for (const std::string_view kind : {"LowBkg", "LowSig", "HighBkg", "HighSig"}) {
      const std::string name = fmt::format("Preselection{}Var{}", kind, i);
      if (number_at(trees, name.c_str()) == 0) continue;
      const Value variable = cast(slice(x, 1, i, 1), DType::F64);
      const double cut = number_at(trees, (name + "Value").c_str());
      y = select(kind.starts_with("Low") ? variable < cut : variable > cut, kind.ends_with("Sig") ? 1 : -1,
                 y);
    }
  }
  return y;
}

}  // namespace

Scores score_forest(Xml setup, Analysis analysis, int64_t classes, const Transformed& transformed) {
  const auto trees =
      std::make_shared<BoostedTrees>(setup, analysis, classes, transformed.variables.dim(1).value());
  const Values features = trees->features(transformed.variables);
  Value margin =
      trees->takes_median ? around_median(*trees, features) : forest_sums(trees->ensemble, features);
  if (trees->is_weighted && !trees->takes_median)
    margin = trees->all_weights > DBL_EPSILON ? margin / trees->all_weights : zeros(margin.type());
  if (!trees->is_weighted && analysis == Analysis::Regression) margin = margin + trees->weights[0];

  Value y = margin;
  if (analysis == Analysis::Multiclass) y = softmax(margin, 1);
  if (analysis == Analysis::Regression) y = transformed.restore_target(cast(margin, DType::F32));
  if (analysis == Analysis::Classification && !trees->is_weighted) y = tanh(margin);
  if (analysis == Analysis::Classification && flag(setup, "DoPreselection", "false"))
    y = preselected(setup.child("Weights"), transformed.variables, y);
  return {y, margin,
          [trees, features] { return named_leaves(trees->ensemble, features, trees->leaf_numbers); }};
}

}  // namespace ingot::forest::tmva
