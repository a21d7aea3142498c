#include "ir/exactness.h"

#include <cmath>
#include <unordered_map>

#include "ir/fold.h"

namespace ingot {
namespace {

constexpr int kFixedPointBits = 16;
// How far back the operands of a choice or a singular function are followed.
constexpr int kDeepestLook = 8;

enum class Sign { Any, NotNegative, Positive };

// A positive number that is added counts as the model's own guard against zero.
Sign sign_of(Value value, int depth = kDeepestLook) {
  if (const auto number = known_number(value))
    return *number > 0 ? Sign::Positive : *number == 0 ? Sign::NotNegative : Sign::Any;
  if (value.as<Sizes>() || value.is(ScalarOp::Exp) || value.is(ScalarOp::Sigmoid)) return Sign::Positive;
  if (value.is(ScalarOp::Abs) || (value.is(ScalarOp::Mul) && value.operand(0) == value.operand(1)))
    return Sign::NotNegative;
  if (depth == 0) return Sign::Any;
  const auto of = [&](int operand) { return sign_of(value.operand(operand), depth - 1); };
  if (value.as<View>() || value.as<Reshape>() || value.as<Reduce>() || value.is(ScalarOp::Cast) ||
      value.is(ScalarOp::Sqrt))
    return of(0);
  if (value.is(ScalarOp::Max)) return std::max(of(0), of(1));
  if (value.is(ScalarOp::Add) && (known_number(value.operand(0)) > 0 || known_number(value.operand(1)) > 0))
    return Sign::Positive;
  const bool keeps_signs = value.is(ScalarOp::Add) || value.is(ScalarOp::Mul) || value.is(ScalarOp::Div);
  return keeps_signs ? std::min(of(0), of(1)) : Sign::Any;
}

// What a function of x gives where x is `at`, if that can be told.
std::optional<double> value_at(Value function, Value x, double at, int depth = kDeepestLook) {
  if (function == x) return at;
  if (const auto number = known_number(function)) return number;
  const auto* op = function.as<Elementwise>();
  if (!op || depth == 0 || op->op == ScalarOp::Select || op->op == ScalarOp::Cast ||
      op->op == ScalarOp::Bitcast || !info_of(op->op).on_reals)
    return std::nullopt;
  const Values& operands = function.node->operands;
  const std::optional<double> a = value_at(operands.front(), x, at, depth - 1);
  const std::optional<double> b = operands.size() == 1 ? a : value_at(operands.back(), x, at, depth - 1);
  if (op->op == ScalarOp::Mul && (a == 0 || b == 0)) return 0;
  return a && b ? std::optional(info_of(op->op).on_reals(*a, *b)) : std::nullopt;
}

// Whether a choice's two sides meet where it changes over, as those of a leaky ReLU do.
bool is_continuous(Value choice) {
  const Value test = choice.operand(0);
  for (int side = 0; side < 2 && (test.is(ScalarOp::Less) || test.is(ScalarOp::LessEqual)); ++side) {
    const std::optional<double> at = known_number(test.operand(side));
    const auto first = at ? value_at(choice.operand(1), test.operand(1 - side), *at) : std::nullopt;
    if (first && first == value_at(choice.operand(2), test.operand(1 - side), *at)) return true;
  }
  return false;
}

// A test for NaN or infinity has no threshold to cross.
bool has_threshold(Value test) {
  if (!test.as<Elementwise>() || !info_of(test.as<Elementwise>()->op).gives_bool) return false;
  const auto is_infinite = [](Value value) { return std::isinf(known_number(value).value_or(0)); };
  return test.operand(0) != test.operand(1) && std::ranges::none_of(test.node->operands, is_infinite);
}

// Adding about 2^23 is how models round a float32.
bool rounds_by_adding(Value addend) {
  const double size = std::fabs(known_number(addend).value_or(0));
  return size >= 0x1p22 && size <= 0x1p24;
}

// The operands in which an op other than a comparison has a step.
Values stepped_operands(const Node& node) {
  const auto* op = node.as<Elementwise>();
  if (!op) return {};
  const auto unless_at_least = [&](Sign sign, int operand) {
    return sign_of(node.operands[operand]) >= sign ? Values{} : Values{node.operands[operand]};
  };
  switch (op->op) {
    case ScalarOp::Floor:
    case ScalarOp::RoundEven:
    case ScalarOp::Rem:
    case ScalarOp::Atan2:
    case ScalarOp::Bitcast: return node.operands;
    case ScalarOp::Cast: return is_float(op->to) ? Values{} : node.operands;
    case ScalarOp::Add:
      return std::ranges::any_of(node.operands, rounds_by_adding) ? node.operands : Values{};
    case ScalarOp::Sqrt: return unless_at_least(Sign::NotNegative, 0);
    case ScalarOp::Log:
    case ScalarOp::Pow: return unless_at_least(Sign::Positive, 0);
    case ScalarOp::Div: return unless_at_least(Sign::Positive, 1);
    default: return {};
  }
}

Values operands_of_steps(const Graph& graph) {
  Values found;
  const auto note_tests = [&](const Values& used) {
    for (const Value test : used) {
      if (has_threshold(test)) found.insert(found.end(), {test.operand(0), test.operand(1)});
    }
  };
  note_tests(graph.body.results);
  for_each_node(graph.body, [&](const Node& node) {
    for (const Region& region : node.regions) note_tests(region.results);
    const bool continuous = Value{&node}.is(ScalarOp::Select) && is_continuous({&node});
    if (!continuous) note_tests(node.operands);
    for (const Value operand : stepped_operands(node)) found.push_back(operand);
  });
  return found;
}

// Where the values come from that control flow and variables hand on.
std::unordered_map<Value, Values, ValueHash> handed_on(const Graph& graph) {
  std::unordered_map<Value, Values, ValueHash> sources;
  for (int64_t i = 1; i <= std::ssize(graph.variables); ++i)
    sources[graph.body.parameters.end()[-i]] = {graph.body.results.end()[-i]};
  for_each_node(graph.body, [&](const Node& node) {
    for (int i = 0; !node.regions.empty() && i < std::ssize(node.types); ++i) {
      const Region& first = node.regions[0];
      sources[{&node, i}] = {first.results[i], node.as<If>() ? node.regions[1].results[i] : node.operands[i]};
      if (node.as<Loop>()) sources[first.parameters[i]] = {Value{&node, i}};
    }
  });
  return sources;
}

}  // namespace

AheadOfSteps::AheadOfSteps(const Graph& graph) {
  const auto sources = handed_on(graph);
  // Each value, and whether a trained bias is added on the way to its step.
  std::vector<std::pair<Value, bool>> pending;
  for (const Value value : operands_of_steps(graph)) pending.emplace_back(value, false);
  std::unordered_set<Value, ValueHash> seen_unbiased;
  while (!pending.empty()) {
    auto [value, biased] = pending.back();
    pending.pop_back();
    if (!is_float(value.dtype())) continue;
    const bool is_new = values_.insert(value).second;
    if (!(biased ? is_new : seen_unbiased.insert(value).second)) continue;
    const Values& operands = value.node->operands;
    if (biased && value.as<Contract>() && has_trained_weights(operands)) continue;
    biased |= (value.is(ScalarOp::Add) || value.is(ScalarOp::Sub)) && has_trained_weights(operands);
    const auto handed = sources.find(value);
    for (const Value earlier : handed == sources.end() ? operands : handed->second)
      pending.emplace_back(earlier, biased);
  }
}

bool all_within(const Tensor& tensor, double bound) {
  constexpr int64_t kPiece = 4096;
  for (int64_t first = 0; first < tensor.size(); first += kPiece) {
    if (!std::ranges::all_of(tensor.reals(first, kPiece), [&](double x) { return std::fabs(x) <= bound; }))
      return false;
  }
  return true;
}

bool is_trained(const Tensor& weights) {
  if (!is_float(weights.dtype())) return false;
  if (weights.is_outsized()) return true;
  double largest = 0;
  double unit = HUGE_VAL;  // The greatest power of two that divides all the weights so far.
  const auto is_too_fine = [&] { return largest > unit * (1 << kFixedPointBits); };
  constexpr int64_t kPiece = 64;  // The first few weights mostly decide.
  for (int64_t first = 0; first < weights.size() && !is_too_fine(); first += kPiece) {
    for (const double weight : weights.reals(first, kPiece)) {
      const double size = std::fabs(weight);
      if (size == 0 || !std::isfinite(size) || is_too_fine()) continue;
      largest = std::max(largest, size);
      if (size < unit) unit = std::ldexp(1.0, std::ilogb(size));
      while (!is_too_fine() && size / unit != std::floor(size / unit)) unit /= 2;
    }
  }
  return is_too_fine();
}

bool has_trained_weights(const Values& factors) {
  return std::ranges::any_of(factors, [](Value factor) {
    const auto* constant = factor.before<View>().as<Constant>();
    return constant && is_trained(constant->value);
  });
}

}  // namespace ingot
