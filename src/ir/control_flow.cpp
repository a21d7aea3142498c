// The part of the Builder that adds branches and loops, and keeps what a path needs to that path.
#include "ir/builder.h"
#include "ir/equal_sizes.h"
#include "ir/fold.h"
#include "ir/ops.h"
#include "support/error.h"

namespace ingot {
namespace {

void expect_condition(Value condition) {
  require(condition.type() == Type{DType::Bool, {}}, "a condition must be one bool, not {}",
          condition.type().text());
}

// A size that is not negative wherever a comparison of sizes comes out as `side`.
std::optional<Dim> slack_on_path(Value condition, bool side) {
  if (condition.is(ScalarOp::Not)) return slack_on_path(condition.operand(0), !side);
  if (!condition.as<Elementwise>() || condition.node->operands.size() != 2) return std::nullopt;
  const auto left = known_sizes(condition.operand(0));
  const auto right = known_sizes(condition.operand(1));
  const auto is_modest = [](const Dim& size) { return size.magnitude_is_at_most(limits::kTensorElements); };
  if (!left || !right || !is_modest(left->at(0)) || !is_modest(right->at(0))) return std::nullopt;
  const Dim gap = right->at(0) - left->at(0);
  if (condition.is(ScalarOp::Less)) return side ? gap - 1 : -gap;
  if (condition.is(ScalarOp::LessEqual)) return side ? gap : -gap - 1;
  if (!condition.is(ScalarOp::Equal) || side) return std::nullopt;
  if (gap.least() >= 0) return gap - 1;
  return gap.most() <= 0 ? std::optional(-gap - 1) : std::nullopt;
}

Value is_met(const Condition& condition) { return size_scalar(condition.slack, DType::I64) >= 0; }

}  // namespace

Values Builder::append_control(Node node) {
  const int count = static_cast<int>(node.regions[0].results.size());
  // Every node has a result, also a branch that only checks.
  for (Region& region : node.regions) {
    if (count == 0) region.results.push_back(scalar(DType::Bool, 1));
  }
  node.types = types_of(node.regions[0].results);
  const Node& added = append(scopes_.back(), std::move(node));
  Values results;
  for (int i = 0; i < count; ++i) results.push_back({&added, i});
  return results;
}

// TensorFlow wraps an assertion in a branch that is taken when it fails. That is a check of the condition.
void Builder::lift_assertions(Value condition, bool side, Region& region) {
  const std::string own_origin = origin_;
  std::erase_if(region.nodes, [&](const Node* node) {
    if (!node->as<Check>() || node->types[0].rank() > 0) return false;
    const Value holds = node->operands[0];
    const bool is_opposite =
        side ? condition.is(ScalarOp::Not) && condition.operand(0) == holds : condition == holds;
    if (!is_opposite && !holds.as<Constant>()) return false;
    origin_ = node->origin;
    add(node->primitive, {is_opposite ? holds : side ? ~condition : condition});
    return true;
  });
  origin_ = own_origin;
}

// `needed` tells whether a call that does not meet the conditions would have run what they guard.
Values Builder::if_sizes_allow(const std::vector<Condition>& conditions, Value needed, Region allowed,
                               const std::function<Values()>& otherwise) {
  const std::string own_origin = origin_;
  Value all = scalar(DType::Bool, 1);
  for (const Condition& condition : conditions) all = all & is_met(condition);
  Region refused = build_region({}, [&](const Values&) {
    for (const Condition& condition : conditions) {
      origin_ = condition.origin;
      check_that(is_met(condition) | ~needed, condition.cause);
    }
    origin_ = own_origin;
    return otherwise();
  });
  return append_control(
      {.primitive = If{}, .operands = {all}, .regions = {std::move(allowed), std::move(refused)}});
}

// Where sizes choose the branch, they choose the result's size too. Otherwise the second branch must give the
// size that the first does.
void Builder::align_results(Value condition, Region& if_true, Region& if_false) {
  const std::optional<Shape> holds = derived_sizes(condition);
  std::vector<Type> types = types_of(if_true.results);
  for (size_t i = 0; i < types.size() && holds; ++i) {
    for (int axis = 0; axis < types[i].rank(); ++axis) {
      Dim& size = types[i].shape[axis];
      const Dim& other = if_false.results[i].dim(axis);
      if (size != other) size = select(holds->at(0), size, other);
    }
  }
  for (Region* region : {&if_true, &if_false}) {
    extend_region(*region, [&](Values& results) {
      for (size_t i = 0; i < types.size(); ++i) {
        results[i] = holds ? respelt(results[i], types[i].shape)
                           : with_shape(results[i], types[i].shape, "the branches give different sizes");
      }
    });
  }
}

// Each side pads its results to a size that serves both, and gives their true sizes too.
Values Builder::add_if_of_measured_results(Value condition, Region if_true, Region if_false) {
  struct Open {
    size_t result;
    int axis;
    Dim limit;
  };
  std::vector<Open> open;
  const size_t count = if_true.results.size();
  for (size_t i = 0; i < count; ++i) {
    for (int axis = 0; axis < if_true.results[i].rank(); ++axis) {
      const Shape sizes{if_true.results[i].dim(axis), if_false.results[i].dim(axis)};
      if (sizes[0] != sizes[1] || !is_bound_here(sizes[0]))
        open.push_back({i, axis, max(upper_limits(sizes)[0], upper_limits(sizes)[1])});
    }
  }
  for (Region* region : {&if_true, &if_false}) {
    extend_region(*region, [&](Values& results) {
      for (const auto& [i, axis, limit] : open) {
        const Dim size = results[i].dim(axis);
        // A gather clamps, so the last element fills the rest.
        results[i] = gather(results[i], {iota(DType::I32, limit)}, axis);
        results.push_back(size_scalar(size, DType::I64));
      }
    });
  }
  Values results = add_if(condition, std::move(if_true), std::move(if_false));
  for (size_t size = count; const auto& [i, axis, limit] : open)
    results[i] = slice(results[i], axis, 0, add_measure(results[size++], limit, estimate(limit)));
  return part(results, 0, count);
}

Values Builder::add_if(Value condition, Region if_true, Region if_false) {
  expect_condition(condition);
  expect(if_true.results.size() == if_false.results.size(), "branches give equally many results");
  const std::vector<Type> given = types_of(if_true.results);
  if (can_join_by_measuring(given, types_of(if_false.results))) {
    const auto is_bound = [&](const Type& type) { return is_bound_here(product(type.shape)); };
    if (given != types_of(if_false.results) || !std::ranges::all_of(given, is_bound))
      return add_if_of_measured_results(condition, std::move(if_true), std::move(if_false));
  }
  if (given != types_of(if_false.results) && can_join(condition, given, types_of(if_false.results)))
    align_results(condition, if_true, if_false);
  const std::vector<Type> types = types_of(if_true.results);
  for (size_t i = 0; i < types.size(); ++i) {
    require(types[i] == if_false.results[i].type(), "one branch gives {} where the other gives {}",
            types[i].text(), if_false.results[i].type().text());
  }
  std::vector<Condition> common;
  for (const Condition& own : if_true.conditions) {
    if (std::ranges::count(if_false.conditions, own.slack, &Condition::slack) > 0) common.push_back(own);
  }
  for (const Condition& shared : common) add_condition(shared);

  for (const bool side : {true, false}) {
    Region& region = side ? if_true : if_false;
    lift_assertions(condition, side, region);
    std::vector<Condition> own = std::exchange(region.conditions, {});
    if (own.empty()) continue;
    for (const Type& type : types) {
      for (const Dim& size : type.shape) require_at_most(0, size, "a branch's result has a negative size");
    }
    const std::optional<Dim> known = slack_on_path(condition, side);
    std::erase_if(own, [&](const Condition& needed) {
      return std::ranges::count(common, needed.slack, &Condition::slack) > 0 ||
             (known && surely_at_most(*known, needed.slack));
    });
    if (own.empty()) continue;
    region = build_region({}, [&](const Values&) {
      return if_sizes_allow(own, scalar(DType::Bool, 1), std::move(region), [&] {
        Values blanks;
        for (const Type& type : types) blanks.push_back(zeros(type));
        return blanks;
      });
    });
  }
  if (types.empty() && !has_checks(if_true) && !has_checks(if_false)) return {};
  return append_control(
      {.primitive = If{}, .operands = {condition}, .regions = {std::move(if_true), std::move(if_false)}});
}

Values Builder::add_loop(const Values& carried, Region body) {
  expect_condition(carried.at(0));
  expect(body.results.size() == carried.size(), "a loop's body gives each carried value");
  for (size_t i = 0; i < carried.size(); ++i) {
    const Shape& shape = carried[i].shape();
    if (shape != body.results[i].shape() &&
        std::ranges::equal(shape, body.results[i].shape(), are_usually_equal)) {
      extend_region(body, [&](Values& results) {
        results[i] = with_shape(results[i], shape, "a loop variable changes its size");
      });
    }
    require(carried[i].type() == body.results[i].type(), "a loop variable changes from {} to {}",
            carried[i].type().text(), body.results[i].type().text());
  }
  const std::vector<Condition> conditions = std::exchange(body.conditions, {});
  const auto loop = [&](const Values&) {
    return append_control({.primitive = Loop{}, .operands = carried, .regions = {std::move(body)}});
  };
  const std::optional<Tensor> enters = known_splat(carried[0]);
  if (conditions.empty() || (enters && enters->integer(0))) {
    for (const Condition& condition : conditions) add_condition(condition);
    return loop({});
  }
  // The whole loop is guarded, even where its count implies the conditions, since passes move work out of it.
  return if_sizes_allow(conditions, carried[0], build_region({}, loop), [&] { return carried; });
}

}  // namespace ingot
