#include "import/axes.h"

#include <cctype>
#include <ranges>

#include "import/axis_bounds.h"
#include "import/typical_sizes.h"

namespace ingot {
namespace {

// The atoms of a size, and those inside them.
void collect_atoms(const Dim& size, std::vector<Dim>& atoms) {
  for (const Dim::Term& term : size.terms()) {
    for (const AtomRef& atom : term.factors) {
      atoms.emplace_back(atom);
      if (atom->is_variable()) continue;
      collect_atoms(atom->left, atoms);
      collect_atoms(atom->right, atoms);
    }
  }
}

std::vector<Dim> atoms_of(const Dim& size) {
  std::vector<Dim> atoms;
  collect_atoms(size, atoms);
  return atoms;
}

bool is_kind(const Dim& atom, Atom::Kind kind) { return atom.as_atom()->kind == kind; }

}  // namespace

bool is_no_name(const std::string& name) {
  return name.empty() || name == "?" || name == "*" || name == "None" || name == "-1";
}

std::string invented_axis_name(const std::string& input, size_t position) {
  return fmt::format("{}_{}", input, position);
}

// Axis names stand in Dim expressions and in generated headers, so they are identifiers. Names that differ
// stay different.
std::string InputAxes::identifier_for(const std::string& name) {
  if (const auto known = identifiers_.find(name); known != identifiers_.end()) return known->second;
  std::string stem = name;
  std::ranges::replace_if(stem, [](unsigned char c) { return !std::isalnum(c); }, '_');
  if (std::isdigit(static_cast<unsigned char>(stem[0]))) stem = "n" + stem;
  std::string identifier = stem;
  for (int copy = 2; std::ranges::count(std::views::values(identifiers_), identifier) > 0; ++copy)
    identifier = fmt::format("{}_{}", stem, copy);
  return identifiers_[name] = identifier;
}

std::string InputAxes::representative(std::string axis) const {
  while (same_as_.contains(axis)) axis = same_as_.at(axis);
  return axis;
}

Dim InputAxes::size_of(const std::string& input, size_t position, const DeclaredAxis& axis, bool by_user) {
  if (axis.size) {
    require(*axis.size >= 0, "input '{}' has an axis of size {}", input, *axis.size);
    return *axis.size;
  }
  std::string spelling = axis.name;
  bool has_name = !is_no_name(axis.name);
  if (const auto told = options_.axis_names.find({input, position});
      !has_name && told != options_.axis_names.end()) {
    spelling = told->second;
    has_name = true;
  } else if (!has_name && position > 0) {
    spelling = invented_axis_name(input, position);
  } else if (!has_name) {
    if (std::ranges::count(unnamed_leading_, input) == 0) unnamed_leading_.push_back(input);
    spelling = leading_.contains(input) ? leading_.at(input) : std::string(kBatchAxis);
  }
  // The user knows the model's axes by their identifiers.
  const std::string name = by_user && !is_no_name(axis.name) ? spelling : identifier_for(spelling);
  const std::string shared = representative(name);
  axes_.insert(name);
  if (has_name) named_.insert(shared);
  AxisBounds& bounds = bounds_[shared];
  for (const auto& [given, range] : options_.dims) {
    if (given != spelling && given != name && given != shared) continue;
    used_dims_.insert(given);
    if (range.least == range.most) return range.least;
    bounds = bounds & range;
    require(!bounds.is_empty(), "--dim {}: another --dim leaves that axis no size", given);
  }
  sources_.emplace(shared, std::pair(input, position));
  const auto told = options_.sizes.find(shared);
  const int64_t typical =
      typical_.emplace(shared, position == 0 ? kTypicalBatch : kTypicalSize).first->second;
  if (told == options_.sizes.end()) return Dim::axis(shared, bounds.least, bounds.most, typical);
  require(told->second >= bounds.least && told->second <= bounds.most,
          "input '{}' gives the axis '{}' the size {}, but --dim bounds it to {}..{}", input, shared,
          told->second, bounds.least, bounds.most);
  return told->second;
}

// Sizes such as 4 * m + 1 and 4 * n + 1 are equal if the axes are.
bool InputAxes::merge(const Dim& a, const Dim& b, bool even_if_named) {
  const std::vector<Dim> axes = (a - b).variables();
  if (axes.size() != 2 || (a - b).substitute({{axes[1].text(), axes[0]}}) != 0) return false;
  // min(m, n) equals n for many different m.
  if (std::ranges::any_of(atoms_of(a - b), [](const Dim& atom) {
        return !is_kind(atom, Atom::Kind::Axis) && !is_kind(atom, Atom::Kind::Quotient);
      }))
    return false;
  std::string kept = representative(axes[0].text());
  std::string dropped = representative(axes[1].text());
  if (kept == dropped || (!even_if_named && is_named(kept) && is_named(dropped))) return false;
  const AxisBounds both = bounds_[kept] & bounds_[dropped];
  if (both.is_empty()) return false;
  if (dropped == kBatchAxis || (kept != kBatchAxis && !is_named(kept) && is_named(dropped)))
    std::swap(kept, dropped);
  if (is_named(dropped)) named_.insert(kept);
  same_as_[dropped] = kept;
  bounds_[kept] = both;
  return true;
}

// If users * items must be as long as items, then users is 1 or items, and that is their broadcast.
bool InputAxes::learn_broadcast_result(const Dim& gap) {
  const std::vector<Dim> atoms = atoms_of(gap);
  for (const Dim& either : atoms) {
    if (!is_kind(either, Atom::Kind::Broadcast) || broadcast_results_.contains(either)) continue;
    for (const Dim& result : joined(broadcast_members(either), atoms)) {
      const auto replace = [&](const Atom& atom) {
        return atom == *either.as_atom() ? std::optional(result) : std::nullopt;
      };
      if (!broadcast_results_.contains(result) && gap.substitute_atoms(replace) == 0)
        return broadcast_results_.emplace(either, result).second;
    }
  }
  return false;
}

bool InputAxes::learn_bounds(const std::vector<Condition>& conditions) {
  // Conditions that contradict each other could move a bound by one with each import.
  constexpr int kMostNarrowings = 32;
  if (narrowings_ == kMostNarrowings) return false;
  bool news = false;
  for (const auto& [axis, implied] : bounds_implied_by(conditions)) {
    AxisBounds& bounds = bounds_[representative(axis)];
    if (const AxisBounds both = bounds & implied; !both.is_empty())
      news |= std::exchange(bounds, both) != both;
  }
  narrowings_ += news ? 1 : 0;
  return news;
}

bool InputAxes::learn(const Builder& builder) {
  unresolved_ = joined(builder.findings.equations, builder.findings.broadcasts);
  const auto is_batch_or_fixed = [](const Dim& size) {
    return size.is_constant() || size.mentions(std::string(kBatchAxis));
  };
  for (const auto& [a, b] : unresolved_)
    constrained_batch_ |=
        is_batch_or_fixed(a) && is_batch_or_fixed(b) && !(a.is_constant() && b.is_constant());
  bool news = false;
  for (const auto& [a, b] : builder.findings.equations) news |= merge(a, b, true);
  for (const auto& [a, b] : builder.findings.broadcasts) news |= merge(a, b, false);
  news |= learn_bounds(builder.conditions());
  if (news) {
    // They are formulas over axes that have changed.
    broadcast_results_.clear();
    return true;
  }
  for (const auto& [a, b] : builder.findings.equations) news |= learn_broadcast_result(a - b);
  return news;
}

bool InputAxes::learn_typical_sizes(const Graph& graph) {
  const AxisSizes found = typical_sizes(graph);
  for (const auto& [axis, size] : found) typical_[axis] = size;
  return std::ranges::any_of(graph.axes(),
                             [&](const Dim& axis) { return estimate(axis) != found.at(axis.text()); });
}

std::optional<int64_t> InputAxes::limit_of_measured(const std::string& name) {
  axes_.insert(name);
  const auto given = options_.dims.find(name);
  return given == options_.dims.end() ? std::nullopt : std::optional(given->second.most);
}

void InputAxes::check_dims_used() const {
  for (const auto& [name, size] : options_.dims) {
    require(used_dims_.contains(name) || axes_.contains(name),
            "--dim {}: the model has no such open axis; it has {}", name,
            axes_.empty() ? "none" : fmt::format("{}", fmt::join(axes_, ", ")));
  }
}

}  // namespace ingot
