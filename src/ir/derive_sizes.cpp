// Formulas for the sizes that folding leaves as nodes: those that pass through floats or comparisons.
#include <unordered_map>

#include "ir/fold.h"
#include "ir/ops.h"
#include "ir/size_number.h"

namespace ingot {
namespace {

using Numbers = std::vector<SizeNumber>;

class Derivation {
 public:
  // Operands come first.
  bool add(const Node& node) try {
    std::optional<Numbers> numbers = compute(node);
    if (!numbers) return false;
    for (const SizeNumber& number : *numbers) check_formulas({number.value, number.divisor});
    numbers_[&node] = std::move(*numbers);
    return true;
  } catch (const Error&) {
    return false;  // A formula overflows or grows too long, which fixed sizes would not.
  }

  const Numbers& of(Value value) const { return numbers_.at(value.node); }
  const std::vector<Dim>& slacks() const { return arithmetic_.slacks(); }

 private:
  static std::optional<Numbers> each(Value value,
                                     const std::function<std::optional<SizeNumber>(int64_t)>& at) {
    Numbers numbers;
    for (int64_t i = 0; i < product(value.shape()).value(); ++i) {
      const std::optional<SizeNumber> number = at(i);
      if (!number) return std::nullopt;
      numbers.push_back(*number);
    }
    return numbers;
  }

  std::optional<Numbers> compute(const Node& node) {
    const Value result{&node};
    if (const auto* sizes = node.as<Sizes>())
      return each(result, [&](int64_t i) { return SizeNumber{sizes->elements[i]}; });
    if (const auto* constant = node.as<Constant>())
      return each(result, [&, dense = constant->value.dense()](int64_t i) {
        return arithmetic_.element_of(dense, i);
      });
    if (const auto* op = node.as<Elementwise>()) {
      return each(result, [&](int64_t i) {
        Numbers operands;
        for (const Value operand : node.operands) operands.push_back(of(operand)[i]);
        return arithmetic_.apply(*op, node.operands.back().dtype(), operands);
      });
    }
    const auto* reduce = node.as<Reduce>();
    if (reduce && product(result.shape()) == 1)
      return each(result, [&](int64_t) { return total(node, reduce->op); });
    return moved(node);
  }

  std::optional<SizeNumber> total(const Node& node, ScalarOp op) {
    const Numbers& terms = of(node.operands[0]);
    // The order of rounded sums is the source's own.
    const bool may_round = terms.size() > 2 && (op == ScalarOp::Add || op == ScalarOp::Mul);
    std::optional<SizeNumber> result = terms.at(0);
    for (size_t i = 1; result && i < terms.size(); ++i) {
      result = arithmetic_.apply({op}, node.types[0].dtype, {*result, terms[i]});
      if (result && may_round && result->form != SizeNumber::Form::Exact) return std::nullopt;
    }
    return result;
  }

  std::optional<Numbers> moved(const Node& node) const {
    const auto sources = sources_of_elements(node.primitive, node.operands, node.types[0]);
    if (!sources) return std::nullopt;
    Numbers pool;
    for (const Value operand : node.operands) pool = joined(pool, of(operand));
    return each({&node}, [&](int64_t i) { return pool[(*sources)[i]]; });
  }

  SizeArithmetic arithmetic_;
  std::unordered_map<const Node*, Numbers> numbers_;
};

}  // namespace

std::optional<std::vector<Dim>> derived_sizes(Value value) {
  if (auto known = known_sizes(value)) return known;
  if (is_float(value.dtype())) return std::nullopt;
  std::map<int, const Node*> behind;
  for (Values pending{value}; !pending.empty();) {
    const Node* node = pending.back().node;
    pending.pop_back();
    if (!node->regions.empty() || !may_hold_sizes(node->types[0].shape)) return std::nullopt;
    if (behind.emplace(node->id, node).second) pending = joined(std::move(pending), node->operands);
  }
  Derivation derivation;
  for (const auto& [id, node] : behind) {
    if (!derivation.add(*node)) return std::nullopt;
  }
  for (const Dim& slack : derivation.slacks())
    require_at_most(0, slack,
                    "a size is computed from a number that is too large for it, or divided by zero");
  std::vector<Dim> sizes;
  for (const SizeNumber& number : derivation.of(value)) sizes.push_back(number.value);
  return sizes;
}

}  // namespace ingot
