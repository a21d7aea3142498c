#include "plan/kernel.h"

#include "plan/program.h"

namespace ingot::plan {

int Kernel::add(Expr expr) {
  exprs.push_back(std::move(expr));
  return static_cast<int>(exprs.size()) - 1;
}

void Kernel::for_each_index(const std::function<void(Dim&)>& visit) {
  for (Expr& expr : exprs) {
    if (expr.kind == Expr::Kind::Index || expr.kind == Expr::Kind::Load) visit(expr.index);
  }
  visit(address);
}

std::vector<int> Kernel::inputs_of(int expr) const {
  std::vector<int> inputs = exprs[expr].operands;
  for (const Lookup& lookup : lookups) {
    if (exprs[expr].index.mentions(lookup.variable)) inputs.push_back(lookup.expr);
  }
  return inputs;
}

std::vector<LoopSet> Kernel::dependences() const {
  std::vector<LoopSet> sets(exprs.size());
  for (int expr = 0; expr < std::ssize(exprs); ++expr) {
    if (exprs[expr].kind == Expr::Kind::Total)
      sets[expr] = mode == Mode::Running ? ~LoopSet{0} : parallel_loops();
    for (int loop = 0; loop < loop_count(); ++loop) {
      if (exprs[expr].index.mentions(name(loop))) sets[expr] |= LoopSet{1} << loop;
    }
    for (const int input : inputs_of(expr)) sets[expr] |= sets[input];
  }
  return sets;
}

LoopSet Kernel::lookup_loops(const Dim& index, const std::vector<LoopSet>& dependences) const {
  LoopSet set = 0;
  for (const Lookup& lookup : lookups) {
    if (index.mentions(lookup.variable)) set |= dependences[lookup.expr];
  }
  return set;
}

std::vector<bool> Kernel::needed_for(int root) const {
  std::vector<bool> needed(exprs.size());
  needed[root] = true;
  for (int expr = root; expr >= 0; --expr) {
    for (const int input : needed[expr] ? inputs_of(expr) : std::vector<int>{}) needed[input] = true;
  }
  return needed;
}

bool Kernel::is_contraction() const {
  if (!reduction || reduction->op != ScalarOp::Add || mode != Mode::Plain) return false;
  const Expr& term = exprs[reduction->term];
  return term.kind == Expr::Kind::Apply && term.op == ScalarOp::Mul &&
         std::ranges::all_of(term.operands,
                             [&](int operand) { return exprs[operand].kind == Expr::Kind::Load; });
}

std::string Kernel::text() const {
  std::string text = mode == Mode::Plain ? "for" : mode == Mode::Running ? "running for" : "updating for";
  for (int loop = 0; loop < loop_count(); ++loop) {
    text += fmt::format("{} {}<{}{}", loop == parallel ? " reducing" : "", name(loop), extent(loop),
                        loop == vector_loop ? "(vector)" : "");
  }
  text += byte_dots ? " by four bytes:\n" : ":\n";
  for (size_t i = 0; i < exprs.size(); ++i) {
    const Expr& expr = exprs[i];
    text += fmt::format("  e{}: {} = ", i, expr.dtype);
    switch (expr.kind) {
      case Expr::Kind::Literal:
        text += is_float(expr.dtype) ? fmt::to_string(expr.literal->real(0))
                                     : fmt::to_string(expr.literal->integer(0));
        break;
      case Expr::Kind::Index: text += expr.index.text(); break;
      case Expr::Kind::Load:
        text += fmt::format("b{}[{}]{}", expr.buffer, expr.index, expr.padded ? " padded" : "");
        break;
      case Expr::Kind::Apply:
        text += fmt::format("{}(e{})", info_of(expr.op).name, fmt::join(expr.operands, ", e"));
        break;
      case Expr::Kind::Total:
        text += fmt::format("{} of all e{}", info_of(reduction->op).name, reduction->term);
        break;
    }
    text += '\n';
  }
  for (const Lookup& lookup : lookups) text += fmt::format("  {} = e{}\n", lookup.variable, lookup.expr);
  return text + fmt::format("  b{}[{}] = e{}\n", buffer, address, value);
}

bool Strided::is_static(const Kernel& kernel) const {
  return start.is_constant() && ingot::is_static(strides) &&
         std::ranges::all_of(loops, [&](int loop) { return kernel.extent(loop).is_constant(); });
}

std::optional<Strided> as_strided(const Kernel& kernel, const Dim& address) {
  Strided access{.start = address};
  std::vector<std::pair<int64_t, int64_t>> spans;
  for (int loop = 0; loop < kernel.loop_count(); ++loop) {
    const std::optional<Dim> stride = address.coefficient_of(kernel.name(loop));
    if (!stride) return std::nullopt;
    if (*stride == 0) continue;
    access.loops.push_back(loop);
    access.strides.push_back(*stride);
    access.start += -*stride * kernel.loops[loop];
    spans.emplace_back(std::abs(estimate(*stride)), estimate(kernel.extent(loop)));
  }
  std::ranges::sort(spans);
  for (size_t i = 1; i < spans.size(); ++i) {
    if (spans[i].first < spans[i - 1].first * spans[i - 1].second) return std::nullopt;
  }
  const bool looks_up = std::ranges::any_of(
      kernel.lookups, [&](const auto& lookup) { return address.mentions(lookup.variable); });
  return looks_up ? std::nullopt : std::optional(access);
}

int64_t estimate(const Dim& size) {
  static constexpr int64_t kTypicalAxis = 64;
  return size
      .substitute([](const Atom& atom) -> std::optional<Dim> {
        return std::clamp(kTypicalAxis, atom.least, atom.most);
      })
      .value();
}

bool may_be_shorter_than(const Dim& size, int64_t length) {
  const Dim in_full_tile = size.substitute(
      [](const Atom& axis) { return axis.text == kTileRows ? std::optional<Dim>(axis.most) : std::nullopt; });
  const Dim smallest = in_full_tile.substitute(
      [](const Atom& axis) { return std::optional<Dim>(std::max<int64_t>(axis.least, 1)); });
  return !in_full_tile.is_constant() && smallest.value() < length;
}

}  // namespace ingot::plan
