#include "plan/loops.h"

#include <numeric>

namespace ingot::plan {
namespace {

constexpr int kMostLoops = 16;

// Replaces `count` loops from `first` on by others, and rewrites the addresses.
void replace_loops(Kernel& kernel, int first, int count, const std::vector<Dim>& loops,
                   const std::map<std::string, Dim>& values) {
  kernel.for_each_index([&](Dim& index) { index = index.substitute(values); });
  kernel.loops = joined(part(kernel.loops, 0, first), loops, part(kernel.loops, first + count));
  if (first < kernel.parallel) kernel.parallel += static_cast<int>(loops.size()) - count;
}

// An inner extent for the loop at which a quotient in the index steps.
std::optional<Dim> useful_split(const Dim& index, const std::string& loop, const Dim& extent) {
  for (const Dim::Term& term : index.terms()) {
    for (const AtomRef& atom : term.factors) {
      if (atom->kind != Atom::Kind::Quotient || !atom->left.mentions(loop)) continue;
      if (auto deeper = useful_split(atom->left, loop, extent)) return deeper;
      const std::optional<Dim> coefficient = atom->left.coefficient_of(loop);
      if (!coefficient) continue;
      const bool plain = coefficient->is_constant() && atom->right.is_constant();
      std::optional<Dim> period =
          plain ? atom->right.value() / std::gcd(atom->right.value(), coefficient->value())
                : exact_div(atom->right, *coefficient);
      if (period && period->least() >= 0 && *period != 1 && *period != extent && exact_div(extent, *period))
        return period;
    }
  }
  return std::nullopt;
}

bool split_one(Kernel& kernel) {
  for (int loop = 0; loop < kernel.loop_count(); ++loop) {
    const std::string name = kernel.name(loop);
    std::optional<Dim> period;
    kernel.for_each_index([&](const Dim& index) {
      if (!period) period = useful_split(index, name, kernel.extent(loop));
    });
    if (!period) continue;
    const Dim outer = Dim::index(name + "a", floor_div(kernel.extent(loop), *period));
    const Dim inner = Dim::index(name + "b", *period);
    replace_loops(kernel, loop, 1, {outer, inner}, {{name, outer * *period + inner}});
    return true;
  }
  return false;
}

void merge_neighbours(Kernel& kernel) {
  for (int outer = kernel.loop_count() - 2; outer >= 0; --outer) {
    const int inner = outer + 1;
    bool contiguous = inner != kernel.parallel;
    kernel.for_each_index([&](const Dim& index) {
      const std::optional<Dim> step = contiguous ? index.coefficient_of(kernel.name(inner)) : std::nullopt;
      contiguous = step && index.coefficient_of(kernel.name(outer)) == *step * kernel.extent(inner);
    });
    if (!contiguous) continue;
    const Dim merged = Dim::index(kernel.name(inner) + "m", kernel.extent(outer) * kernel.extent(inner));
    replace_loops(kernel, outer, 2, {merged}, {{kernel.name(outer), 0}, {kernel.name(inner), merged}});
  }
}

void drop_unused(Kernel& kernel) {
  std::vector<bool> needed(kernel.exprs.size());
  needed[kernel.value] = true;
  if (kernel.reduction) needed[kernel.reduction->term] = true;
  for (const Kernel::Lookup& lookup : kernel.lookups) {
    if (kernel.address.mentions(lookup.variable)) needed[lookup.expr] = true;
  }
  for (int i = static_cast<int>(needed.size()) - 1; i >= 0; --i) {
    if (kernel.exprs[i].kind == Expr::Kind::Apply && kernel.exprs[i].op == ScalarOp::CheckIndex)
      needed[i] = true;
    for (const int input : needed[i] ? kernel.inputs_of(i) : std::vector<int>{}) needed[input] = true;
  }
  std::erase_if(kernel.lookups, [&](const Kernel::Lookup& lookup) { return !needed[lookup.expr]; });

  std::vector<int> moved(needed.size());
  std::vector<Expr> all = std::exchange(kernel.exprs, {});
  for (size_t i = 0; i < all.size(); ++i) {
    if (!needed[i]) continue;
    for (int& operand : all[i].operands) operand = moved[operand];
    moved[i] = kernel.add(std::move(all[i]));
  }
  for (Kernel::Lookup& lookup : kernel.lookups) lookup.expr = moved[lookup.expr];
  if (kernel.reduction) kernel.reduction->term = moved[kernel.reduction->term];
  kernel.value = moved[kernel.value];
}

}  // namespace

void tidy_loops(Kernel& kernel) {
  drop_unused(kernel);
  while (kernel.loop_count() < kMostLoops && split_one(kernel)) {
  }
  merge_neighbours(kernel);
  std::map<std::string, Dim> renamed;
  std::vector<Dim> loops;
  for (int loop = 0; loop < kernel.loop_count(); ++loop) {
    loops.push_back(renamed[kernel.name(loop)] = Dim::index(fmt::format("%{}", loop), kernel.extent(loop)));
  }
  replace_loops(kernel, 0, kernel.loop_count(), loops, renamed);
}

}  // namespace ingot::plan
