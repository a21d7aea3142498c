// LightGBM's text: a header of key=value lines, and then such a block for each tree.
#include <cmath>
#include <map>

#include "import/forest/numbers.h"
#include "import/forest/source.h"
#include "ops/maths.h"
#include "ops/normalization.h"
#include "support/text.h"

namespace ingot::forest {
namespace {

struct Block {
  std::string name;
  std::map<std::string_view, std::string_view> entries;

  std::string_view text(std::string_view key) const {
    require(entries.contains(key), "{} lacks {}", name, key);
    return entries.at(key);
  }
  template <class Number>
  std::vector<Number> list(std::string_view key, int64_t count) const {
    return count == 0 ? std::vector<Number>()
                      : numbers_in<Number>(text(key), count, fmt::format("{} of {}", key, name));
  }
  int32_t integer(std::string_view key, std::optional<int32_t> fallback = {}) const {
    return fallback && !entries.contains(key) ? *fallback : list<int32_t>(key, 1)[0];
  }
};

// The header comes first.
std::vector<Block> blocks_in(std::string_view text) {
  std::vector<Block> blocks{{"the header"}};
  while (!text.empty()) {
    const auto end = std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; });
    std::string_view line(text.begin(), end);
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    line = line.substr(0, line.find_last_not_of(" \t") + 1);
    if (line == "end of trees" || line == "feature importances:") return blocks;
    const size_t sign = std::min(line.find('='), line.size());
    if (line.starts_with("Tree=")) blocks.push_back({fmt::format("tree {}", blocks.size() - 1)});
    blocks.back().entries[line.substr(0, sign)] = line.substr(std::min(sign + 1, line.size()));
  }
  fail("it is truncated: the line 'end of trees' is missing");
}

using Transform = std::function<Value(Value)>;

Transform transform_for(const std::vector<std::string>& words) {
  const std::string& name = words[0];
  double steepness = 1;
  bool squares = false;
  for (const std::string& word : part(words, 1)) {
    if (word.starts_with("sigmoid:")) steepness = numbers_in<double>(word.substr(8), 1, "the sigmoid")[0];
    squares |= word == "sqrt";
    require(word.empty() || word == "sqrt" || word.starts_with("sigmoid:") || word.starts_with("num_class:"),
            "the objective's option '{}' is not supported", word);
  }
  const auto is_one_of = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, name) > 0;
  };
  if (is_one_of({"regression", "regression_l1", "huber", "fair", "quantile", "mape", "lambdarank",
                 "rank_xendcg", "custom"}))
    return [squares](Value sum) { return squares ? sum * abs(sum) : sum; };
  if (is_one_of({"binary", "multiclassova", "cross_entropy", "xentropy"}))
    return [steepness](Value sum) { return sigmoid(sum * steepness); };
  if (is_one_of({"poisson", "gamma", "tweedie"})) return [](Value sum) { return exp(sum); };
  if (is_one_of({"cross_entropy_lambda", "xentlambda"})) return softplus;
  if (name == "multiclass") return [](Value sum) { return softmax(sum, 1); };
  fail("the objective '{}' is not supported", name);
}

// A leaf of a linear tree. If one of its features is NaN, it gives its plain value.
struct Line {
  double constant = 0;
  std::vector<int32_t> features;
  std::vector<double> slopes;
};

class LightGbm {
 public:
  explicit LightGbm(const std::vector<Block>& blocks)
      : features(int64_t{blocks[0].integer("max_feature_idx")} + 1),
        outputs(blocks[0].integer("num_tree_per_iteration", blocks[0].integer("num_class"))),
        averages_(blocks[0].entries.contains("average_output")) {
    require(outputs > 0 && outputs <= limits::kForestOutputs && (blocks.size() - 1) % outputs == 0,
            "its {} trees are not whole iterations of {}", blocks.size() - 1, outputs);
    if (blocks[0].entries.contains("objective"))
      objective = split(std::string(blocks[0].text("objective")) + ' ', ' ');
    transform_ = transform_for(objective);
    ensemble_.dtype = DType::F64;
    ensemble_.starts.resize(outputs);
    for (size_t i = 1; i < blocks.size(); ++i) read_tree(blocks[i]);
  }

  Value sums(Value x) const { return has_lines_ ? linear_sums(x) : forest_sums(ensemble_, {x}); }
  Value prediction(Value sums) const { return transform_(averages_ ? sums / iterations() : sums); }
  Value leaves(Value x) const { return named_leaves(ensemble_, {x}, leaf_numbers_); }

  int64_t features, outputs;
  std::vector<std::string> objective{"custom"};

 private:
  int64_t iterations() const { return std::ssize(ensemble_.trees) / outputs; }

  // LightGBM reads a tiny magnitude as 0.
  static void set_threshold(Ensemble::Node& node, double threshold) {
    const bool is_tiny = threshold >= -Ensemble::kTiny && threshold < Ensemble::kTiny;
    node.test = is_tiny && threshold < 0 ? Ensemble::Test::Below : Ensemble::Test::AtMost;
    node.threshold = !is_tiny ? threshold : threshold < 0 ? -Ensemble::kTiny : Ensemble::kTiny;
  }

  void read_sets(const Block& block, int32_t count) {
    const std::vector<int32_t> bounds =
        block.list<int32_t>("cat_boundaries", count > 0 ? count + int64_t{1} : 0);
    require(std::ranges::is_sorted(bounds) && (bounds.empty() || bounds[0] >= 0),
            "the cat_boundaries of {} do not ascend", block.name);
    const std::vector<uint32_t> words =
        block.list<uint32_t>("cat_threshold", bounds.empty() ? 0 : bounds.back());
    for (int32_t set = 0; set < count; ++set) {
      std::vector<double>& members = ensemble_.sets.emplace_back();
      for (int64_t word = bounds[set]; word < bounds[set + 1]; ++word) {
        for (uint32_t bits = words[word]; bits != 0; bits &= bits - 1)
          members.push_back(static_cast<double>((word - bounds[set]) * 32 + std::countr_zero(bits)));
      }
    }
  }

  void read_tree(const Block& block) {
    constexpr int kIsCategorical = 1, kMissingGoesLeft = 2, kZeroIsMissing = 1, kNanIsMissing = 2;
    const int32_t leaves = block.integer("num_leaves");
    require(leaves > 0, "{} has no leaves", block.name);
    const int32_t splits = leaves - 1;
    const std::vector<double> values = block.list<double>("leaf_value", leaves);
    const auto [tested, left, right] =
        std::array{block.list<int32_t>("split_feature", splits), block.list<int32_t>("left_child", splits),
                   block.list<int32_t>("right_child", splits)};
    const std::vector<double> thresholds = block.list<double>("threshold", splits);
    const std::vector<int32_t> types = block.entries.contains("decision_type")
                                           ? block.list<int32_t>("decision_type", splits)
                                           : std::vector<int32_t>(splits);
    const auto first_set = static_cast<int32_t>(ensemble_.sets.size());
    const int32_t sets = block.integer("num_cat");
    read_sets(block, sets);
    // The leaves follow the splits.
    const auto place_of = [&](int32_t child) {
      return child >= splits || ~child >= leaves ? -1 : child < 0 ? splits + ~child : child;
    };
    Ensemble::Tree tree{.output = std::ssize(ensemble_.trees) % outputs};
    for (int32_t i = 0; i < splits; ++i) {
      Ensemble::Node& node = tree.nodes.emplace_back(
          Ensemble::Node{.feature = tested[i], .yes = place_of(left[i]), .no = place_of(right[i])});
      const int missing = types[i] >> 2;
      require(types[i] >= 0 && missing <= kNanIsMissing, "the decision_type {} is not supported", types[i]);
      if ((types[i] & kIsCategorical) != 0) {
        require(thresholds[i] >= 0 && thresholds[i] < sets, "{} tests a set that it lacks", block.name);
        node.test = Ensemble::Test::Among;
        node.reading = Ensemble::Reading::Truncated;
        node.number = first_set + static_cast<int32_t>(thresholds[i]);
        continue;
      }
      set_threshold(node, thresholds[i]);
      // If nothing is missing, NaN is read as 0.
      node.holds_if_missing = missing == 0 ? thresholds[i] >= 0 : (types[i] & kMissingGoesLeft) != 0;
      if (missing == kZeroIsMissing) node.reading = Ensemble::Reading::NumberUnlessTiny;
    }
    for (int32_t leaf = 0; leaf < leaves; ++leaf) {
      tree.nodes.push_back(ensemble_.leaf(values[leaf]));
      leaf_numbers_.push_back(leaf);
    }
    if (block.integer("is_linear", 0) != 0) read_lines(block, leaves);
    ensemble_.trees.push_back(std::move(tree));
  }

  // Until then, all leaves are plain.
  void extend_lines(size_t count) {
    while (lines_.size() < count) lines_.push_back({ensemble_.leaves[lines_.size()]});
  }

  void read_lines(const Block& block, int32_t leaves) {
    has_lines_ = true;
    extend_lines(ensemble_.leaves.size() - leaves);
    const std::vector<double> constants = block.list<double>("leaf_const", leaves);
    const std::vector<uint16_t> counts = block.list<uint16_t>("num_features", leaves);
    int64_t all = 0;
    for (const uint16_t count : counts) all += count;
    const std::vector<int32_t> used = block.list<int32_t>("leaf_features", all);
    const std::vector<double> slopes = block.list<double>("leaf_coeff", all);
    require(std::ranges::all_of(used, [&](int32_t one) { return one >= 0 && one < features; }),
            "a leaf of {} uses a feature that does not exist", block.name);
    for (int64_t leaf = 0, first = 0; leaf < leaves; first += counts[leaf++])
      lines_.push_back({constants[leaf], part(used, first, first + counts[leaf]),
                        part(slopes, first, first + counts[leaf])});
  }

  Value linear_sums(Value x) const {
    const int64_t count = std::ssize(ensemble_.leaves);
    int64_t terms = 1;
    for (const Line& line : lines_) terms = std::max(terms, std::ssize(line.features));
    // A term that a leaf lacks reads one more feature, which is 0.
    Tensor used(DType::I32, {count, terms});
    Tensor slopes(DType::F64, {count, terms});
    std::vector<double> constants = ensemble_.leaves;
    for (int64_t leaf = 0; leaf < count; ++leaf) {
      const Line& line = leaf < std::ssize(lines_) ? lines_[leaf] : Line{constants[leaf]};
      constants[leaf] = line.constant;
      for (int64_t term = 0; term < terms; ++term) {
        const bool has = term < std::ssize(line.features);
        used.set_integer(leaf * terms + term, has ? line.features[term] : features);
        slopes.set_real(leaf * terms + term, has ? line.slopes[term] : 0);
      }
    }
    const Value reached = forest_leaves(ensemble_, {x});
    const auto of_leaf = [&](Value table) { return gather(table, {reached}, 0); };
    const Value padded =
        concat({select(abs(x) <= Ensemble::kTiny, 0, x), zeros({DType::F32, {x.dim(0), 1}})}, 1);
    const Value taken = cast(gather(padded, {of_leaf(constant(used))}, 1, 1), DType::F64);
    const Value values = select(
        sum(cast(is_nan(taken), DType::I32), {2}) > 0, of_leaf(real_vector(DType::F64, ensemble_.leaves)),
        of_leaf(real_vector(DType::F64, constants)) + sum(taken * of_leaf(constant(slopes)), {2}));
    return sum(reshape(values, {x.dim(0), iterations(), outputs}), {1});
  }

  bool averages_;
  Transform transform_;
  Ensemble ensemble_;
  std::vector<int64_t> leaf_numbers_;  // In their trees.
  bool has_lines_ = false;
  std::vector<Line> lines_;  // By leaf, up to those of the last linear tree.
};

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): every reader has one type.
Source read_lightgbm(std::string contents) {
  const std::vector<Block> blocks = blocks_in(contents);
  const auto model = std::make_shared<const LightGbm>(blocks);
  const std::vector<std::string> names = split(std::string(blocks[0].text("feature_names")), ' ');
  require(std::ssize(names) == model->features, "it has {} names for {} features", names.size(),
          model->features);
  return {model->objective[0], model->features, model->outputs, names, [model](Value x) {
            const Value sums = model->sums(x);
            return Scores{model->prediction(sums), sums, [model, x] { return model->leaves(x); }};
          }};
}

}  // namespace ingot::forest
