#include "schedule/cpu/causal.h"

#include "schedule/cpu/chain.h"

namespace ingot::cpu {
namespace {

constexpr double kWeakestMask = -1000;
constexpr double kGreatestScore = 1e30;
constexpr int kFlagAxis = 1 << 20;  // Apart from the sizes that a model measures.

std::optional<double> literal_in(const Kernel& kernel, int expr) {
  const std::optional<Tensor>& literal = kernel.exprs[expr].literal;
  return literal ? std::optional(literal->real(0)) : std::nullopt;
}

std::optional<Dim> as_position(const Kernel& kernel, int number) {
  const Expr& expr = kernel.exprs[number];
  if (!is_signed(expr.dtype) || size_of(expr.dtype) < 4) return std::nullopt;
  if (expr.kind == Expr::Kind::Index)
    return kernel.looks_up(expr.index) ? std::nullopt : std::optional(expr.index);
  if (expr.literal)
    return std::abs(expr.literal->real(0)) < 1e9 ? std::optional<Dim>(expr.literal->integer(0))
                                                 : std::nullopt;
  if (expr.is(ScalarOp::Cast)) return as_position(kernel, expr.operands[0]);
  if (!expr.is(ScalarOp::Add) && !expr.is(ScalarOp::Sub)) return std::nullopt;
  const std::optional<Dim> a = as_position(kernel, expr.operands[0]);
  const std::optional<Dim> b = as_position(kernel, expr.operands[1]);
  return a && b ? std::optional(expr.is(ScalarOp::Add) ? *a + *b : *a - *b) : std::nullopt;
}

// What is not negative just where the test holds.
std::optional<Dim> slack_of(const Kernel& kernel, int number) {
  const Expr& test = kernel.exprs[number];
  if (test.is(ScalarOp::Not)) {
    const std::optional<Dim> slack = slack_of(kernel, test.operands[0]);
    return slack ? std::optional(-*slack - 1) : std::nullopt;
  }
  if (!test.is(ScalarOp::Less) && !test.is(ScalarOp::LessEqual)) return std::nullopt;
  const std::optional<Dim> a = as_position(kernel, test.operands[0]);
  const std::optional<Dim> b = as_position(kernel, test.operands[1]);
  return a && b ? std::optional(*b - *a - (test.is(ScalarOp::Less) ? 1 : 0)) : std::nullopt;
}

// The greatest magnitude that a factor has, which is NaN if one is.
Kernel greatest_of(const Kernel& product, int side, int buffer) {
  Kernel kernel{.exprs = {product.factor(side)}, .origin = product.origin};
  for (const Dim& loop : product.loops) {
    if (kernel.exprs[0].index.mentions(loop.text())) kernel.loops.push_back(loop);
  }
  const int magnitude = kernel.add({Expr::Kind::Apply, DType::F32, ScalarOp::Abs, {0}});
  kernel.reduction = {ScalarOp::Max, magnitude};
  kernel.stores = {{buffer, 0, kernel.add({Expr::Kind::Total, DType::F32})}};
  return kernel;
}

}  // namespace

// Follows what each value is for a hidden key.
class MaskFinder {
 public:
  std::optional<CausalMask> find(const Steps& attention) {
    found_.scores_ = std::get<Kernel>(attention.front());
    found_.results_ = std::get<Kernel>(attention.back());
    for (const Step& step : attention) {
      if (!follow(std::get<Kernel>(step), &step == &attention.back())) return std::nullopt;
    }
    return found_;
  }

 private:
  enum class State { Other, Score, Mask, Hidden, Greatest, Shifted, Zero, Total, Reciprocal };
  struct Known {
    State state;
    int key_axis;  // Or -1.
  };

  bool follow(const Kernel& kernel, bool is_last) {
    const bool is_first = found_.key_loops_.empty();
    std::optional<Dim> key = is_first ? std::optional(kernel.loops[kernel.parallel - 1]) : std::nullopt;
    states_.clear();
    for (const Expr& expr : kernel.exprs) {
      const auto known = buffers_.find(expr.buffer);
      if (known != buffers_.end() && known->second.key_axis >= 0) {
        const Dim& at = expr.position.at(known->second.key_axis);
        if (std::ranges::count(kernel.loops, at) == 0 || key.value_or(at) != at) return false;
        key = at;
      }
      states_.push_back(known != buffers_.end() ? known->second.state
                                                : state_of(kernel, expr, is_first, is_last));
    }
    found_.key_loops_.push_back(key ? key->text() : "");
    const bool sums_keys =
        key && std::ranges::find(kernel.loops, *key) - kernel.loops.begin() >= kernel.parallel;
    if (!kernel.lookups.empty() || kernel.has_checks() || sums_keys != (kernel.reduction && !is_first) ||
        (sums_keys && (total_of(kernel) == State::Other || kernel.loop_count() > kernel.parallel + 1)))
      return false;
    for (const Kernel::Store& store : kernel.stores) {
      const int axis = key && !sums_keys ? axis_along(store.position, *key) : -1;
      if (key && !sums_keys && axis < 0) return false;
      if (axis >= 0) found_.buffers_.insert(store.buffer);
      buffers_[store.buffer] = {states_[store.value], axis};
    }
    return true;
  }

  State total_of(const Kernel& kernel) const {
    const State term = states_[kernel.reduction->term];
    if (kernel.reduction->op == ScalarOp::Max && term == State::Hidden) return State::Greatest;
    return kernel.reduction->op == ScalarOp::Add && term == State::Zero ? State::Total : State::Other;
  }

  State state_of(const Kernel& kernel, const Expr& expr, bool is_first, bool is_last) {
    using enum State;
    if (expr.dtype != DType::F32) return Other;
    if (expr.kind == Expr::Kind::Total) return is_first ? Score : total_of(kernel);
    if (expr.kind != Expr::Kind::Apply) return Other;
    const State a = states_[expr.operands.front()];
    const State b = states_[expr.operands.back()];
    const std::optional<double> number = literal_in(kernel, expr.operands.back());
    const auto are = [&](State one, State other) {
      return (a == one && b == other) || (a == other && b == one);
    };
    switch (expr.op) {
      case ScalarOp::Cast: return a;
      case ScalarOp::Add: return are(Score, Mask) ? Hidden : Other;
      case ScalarOp::Sub: return a == Hidden && b == Greatest ? Shifted : Other;
      case ScalarOp::Min: return a == Shifted && number == 0 ? Shifted : Other;
      case ScalarOp::Exp: return a == Shifted ? Zero : Other;
      case ScalarOp::Select: return is_first ? masked(kernel, expr) : chosen(kernel, expr);
      case ScalarOp::Div:
        if (b == Total && literal_in(kernel, expr.operands[0]) == 1) return Reciprocal;
        return a == Score && number >= 1 ? Score : Other;
      case ScalarOp::Mul:
        if (are(Zero, Reciprocal) || (is_last && &expr == &kernel.term() && a == Zero && b == Other))
          return Zero;
        return a == Score && number > 0 && number <= 1 ? Score : Other;
      default: return Other;
    }
  }

  State chosen(const Kernel& kernel, const Expr& choice) const {
    const auto is_zero = [&](int expr) {
      return states_[expr] == State::Zero || literal_in(kernel, expr) == 0;
    };
    return is_zero(choice.operands[1]) && is_zero(choice.operands[2]) ? State::Zero : State::Other;
  }

  State masked(const Kernel& kernel, const Expr& choice) {
    const bool hides_if_true = literal_in(kernel, choice.operands[1]).value_or(0) <= kWeakestMask;
    const double mask = literal_in(kernel, choice.operands[hides_if_true ? 1 : 2]).value_or(0);
    const int shown = choice.operands[hides_if_true ? 2 : 1];
    const std::optional<Dim> slack = slack_of(kernel, choice.operands[0]);
    const Dim& width = kernel.extent(kernel.loop_count() - 1);
    if (!slack || !(mask <= kWeakestMask) || found_.greatest_product_ > 0 || !width.is_constant() ||
        kernel.loop_count() != kernel.parallel + 1)
      return State::Other;
    found_.offset_ = (hides_if_true ? -*slack - 1 : *slack) + kernel.loops[kernel.parallel - 1] -
                     kernel.loops[kernel.parallel - 2];
    if (std::ranges::any_of(kernel.loops,
                            [&](const Dim& loop) { return found_.offset_.mentions(loop.text()); }))
      return State::Other;
    found_.greatest_product_ = std::min(-mask / 4, kGreatestScore) / static_cast<double>(width.value());
    return states_[shown] == State::Score   ? State::Hidden
           : literal_in(kernel, shown) == 0 ? State::Mask
                                            : State::Other;
  }

  CausalMask found_;
  std::map<int, Known> buffers_;
  std::vector<State> states_;  // Of the current kernel's expressions.
};

std::optional<CausalMask> CausalMask::of(const Steps& attention) { return MaskFinder().find(attention); }

// It writes 1 if all keys are needed. That is so too if a query sees none, as they then share its weight.
Kernel CausalMask::guard(int flag, const std::array<int, 3>& greatest) const {
  Kernel kernel{.origin = scores_.origin};
  const auto apply = [&](ScalarOp op, DType dtype, std::vector<int> operands) {
    return kernel.add({Expr::Kind::Apply, dtype, op, std::move(operands)});
  };
  const auto load = [&](int which) {
    return kernel.add({.kind = Expr::Kind::Load, .dtype = DType::F32, .buffer = greatest.at(which)});
  };
  const auto is_below = [&](int expr, double bound) {
    const int number = kernel.add({.kind = Expr::Kind::Literal,
                                   .dtype = DType::F32,
                                   .literal = Tensor::from_reals(DType::F32, {}, {bound})});
    return apply(ScalarOp::Less, DType::Bool, {expr, number});
  };
  const int scores_are_small =
      is_below(apply(ScalarOp::Mul, DType::F32, {load(0), load(1)}), greatest_product_);
  const int is_safe = apply(ScalarOp::And, DType::Bool, {scores_are_small, is_below(load(2), HUGE_VAL)});
  const int is_unsafe = apply(ScalarOp::Cast, DType::I64, {apply(ScalarOp::Not, DType::Bool, {is_safe})});
  const int sees_none =
      kernel.add({.kind = Expr::Kind::Index, .dtype = DType::I64, .index = is_at_most(offset_, -1)});
  kernel.stores = {{flag, 0, apply(ScalarOp::Or, DType::I64, {is_unsafe, sees_none})}};
  return kernel;
}

Steps CausalMask::skip_hidden_keys(Strips strips, Routine& routine) const {
  Strips* queries = &strips;
  while (auto* inner = std::get_if<Strips>(&queries->body.back())) queries = inner;
  const Dim& keys = scores_.extent(scores_.parallel - 1);
  const Dim needs_all = Dim::measured(kFlagAxis, 1, 1);
  const Dim seen = Dim::axis(queries->start, 0, queries->extent.most()) + queries->length + offset_;
  const Dim reach =
      min(keys, ceil_div(max(seen, 0), kMachine.lanes) * kMachine.lanes + needs_all * max(keys, 0));
  const auto is_whole = [&](int buffer) {
    return !queries->private_buffers.contains(buffer) && buffers_in(queries->body).contains(buffer);
  };
  if (std::ranges::any_of(buffers_, is_whole) || upper_limit(reach) != keys) return {std::move(strips)};
  for (size_t i = 0; i < key_loops_.size(); ++i) {
    for (Dim& loop : std::get<Kernel>(queries->body[i]).loops) {
      if (loop.text() == key_loops_[i]) loop = Dim::index(key_loops_[i], reach);
    }
  }
  const auto word = [&] { return routine.add_buffer({.kind = Buffer::Kind::Scratch, .bytes = 8}); };
  const std::array greatest{word(), word(), word()};
  const int flag = word();
  return {greatest_of(scores_, 0, greatest[0]), greatest_of(scores_, 1, greatest[1]),
          greatest_of(results_, 1, greatest[2]), guard(flag, greatest),
          loops::Measured{flag, 0, needs_all, {std::move(strips)}}};
}

}  // namespace ingot::cpu
