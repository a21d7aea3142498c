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
  for (Store& store : stores) visit(store.address);
}

std::vector<int> Kernel::inputs_of(int expr) const {
  std::vector<int> inputs = exprs[expr].operands;
  if (exprs[expr].index.is_constant()) return inputs;
  for (const Lookup& lookup : lookups) {
    if (exprs[expr].index.mentions(lookup.variable)) inputs.push_back(lookup.expr);
  }
  return inputs;
}

std::vector<int> Kernel::users_of(int expr) const {
  std::vector<int> users;
  for (int later = expr + 1; later < std::ssize(exprs); ++later) {
    if (std::ranges::count(inputs_of(later), expr) > 0) users.push_back(later);
  }
  return users;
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

std::vector<bool> Kernel::needed_for(const std::vector<int>& roots) const {
  std::vector<bool> needed(exprs.size());
  for (const int root : roots) needed[root] = true;
  for (int expr = static_cast<int>(exprs.size()) - 1; expr >= 0; --expr) {
    for (const int input : needed[expr] ? inputs_of(expr) : std::vector<int>{}) needed[input] = true;
  }
  return needed;
}

std::vector<bool> Kernel::inside_reduction() const {
  return needed_for(reduction ? std::vector{reduction->term} : std::vector<int>{});
}

std::vector<bool> Kernel::in_epilogue() const {
  std::vector<int> roots;
  for (const Store& store : stores) {
    roots.push_back(store.value);
    for (const Lookup& lookup : lookups) {
      if (store.address.mentions(lookup.variable)) roots.push_back(lookup.expr);
    }
  }
  return needed_for(roots);
}

void Kernel::drop_unused() {
  const std::vector<bool> stored = in_epilogue();
  std::vector<int> roots;
  for (int i = 0; i < std::ssize(exprs); ++i) {
    if (stored[i] || exprs[i].is(ScalarOp::Check) ||
        (reduction && (i == reduction->term || i == reduction->start)))
      roots.push_back(i);
  }
  const std::vector<bool> needed = needed_for(roots);
  std::erase_if(lookups, [&](const Lookup& lookup) { return !needed[lookup.expr]; });

  std::vector<int> moved(needed.size());
  std::vector<Expr> all = std::exchange(exprs, {});
  for (size_t i = 0; i < all.size(); ++i) {
    if (!needed[i]) continue;
    for (int& operand : all[i].operands) operand = moved[operand];
    moved[i] = add(std::move(all[i]));
  }
  for (Lookup& lookup : lookups) lookup.expr = moved[lookup.expr];
  if (reduction) reduction->term = moved[reduction->term];
  if (reduction && reduction->start >= 0) reduction->start = moved[reduction->start];
  for (Store& store : stores) store.value = moved[store.value];
}

int Kernel::transposing_loop(const Dim& address, int lane_loop) const {
  const std::optional<Dim> stride = lane_loop < 0 ? std::nullopt : address.coefficient_of(name(lane_loop));
  const auto is_mentioned = [&](const Lookup& lookup) { return address.mentions(lookup.variable); };
  if (!stride || stride->most() <= kWidestShuffledStride || std::ranges::any_of(lookups, is_mentioned))
    return -1;
  for (int loop = 0; loop < loop_count(); ++loop) {
    if (address.coefficient_of(name(loop)) == Dim(1) && estimate(extent(loop)) >= kTransposedColumns)
      return loop;
  }
  return -1;
}

bool Kernel::is_contraction() const {
  if (!reduction || reduction->op != ScalarOp::Add || mode != Mode::Plain) return false;
  const Expr& term = exprs[reduction->term];
  return term.is(ScalarOp::Mul) && std::ranges::all_of(term.operands, [&](int operand) {
           return exprs[operand].kind == Expr::Kind::Load;
         });
}

std::string Kernel::text() const {
  std::string text = mode == Mode::Plain ? "for" : mode == Mode::Running ? "running for" : "updating for";
  for (int loop = 0; loop < loop_count(); ++loop) {
    text += fmt::format("{} {}<{}{}", loop == parallel ? " reducing" : "", name(loop), extent(loop),
                        loop == vector_loop ? "(vector)" : "");
  }
  text += fmt::format("{}{}{}:\n", byte_dots ? " by four bytes" : "", skips_zeros ? " skipping zeros" : "",
                      far_weights ? " from afar" : "");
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
        if (reduction->start >= 0) text += fmt::format(" from e{}", reduction->start);
        break;
    }
    text += '\n';
  }
  for (const Lookup& lookup : lookups) text += fmt::format("  {} = e{}\n", lookup.variable, lookup.expr);
  for (const Store& store : stores)
    text += fmt::format("  b{}[{}] = e{}\n", store.buffer, store.address, store.value);
  return text;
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

// A strip's length is the rows divided by a count of strips, so fewer rows may give a longer one.
static bool divides_by_rows(const Dim& size) {
  return std::ranges::any_of(size.terms(), [](const Dim::Term& term) {
    return std::ranges::any_of(term.factors, [](const AtomRef& atom) {
      return !atom->is_variable() &&
             ((atom->kind == Atom::Kind::Quotient && atom->right.mentions(kTileRows)) ||
              divides_by_rows(atom->left) || divides_by_rows(atom->right));
    });
  });
}

Dim in_full_tile(const Dim& size) {
  if (!divides_by_rows(size)) {
    return size.substitute([](const Atom& axis) {
      return axis.text == kTileRows ? std::optional<Dim>(axis.most) : std::nullopt;
    });
  }
  Dim total = size.constant_term();
  for (const Dim::Term& term : size.terms()) {
    Dim bound = term.coefficient;
    for (const AtomRef& atom : term.factors)
      bound *= divides_by_rows(Dim(atom)) ? Dim(atom->most) : in_full_tile(Dim(atom));
    total += bound;
  }
  return total;
}

bool may_be_shorter_than(const Dim& size, int64_t length) {
  const Dim full = in_full_tile(size);
  const Dim smallest =
      full.substitute([](const Atom& axis) { return std::optional<Dim>(std::max<int64_t>(axis.least, 1)); });
  return !full.is_constant() && smallest.value() < length;
}

}  // namespace ingot::plan
