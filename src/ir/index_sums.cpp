// The term is split into cases until it is free of indices. Each case is a box, cut by at most one band.
#include "ir/index_sums.h"

#include <numeric>

namespace ingot {
namespace {

constexpr int64_t kLargestPeriod = 64;

// The points at which no slack is negative, and the term that they all have.
struct SumCase {
  Dim term;
  Shape slacks;
  IndexRanges ranges;

  bool has_index(const Dim& formula) const {
    return std::ranges::any_of(ranges, [&](const auto& range) { return formula.mentions(range.first); });
  }

  SumCase replaced(const std::function<std::optional<Dim>(const Atom&)>& replacement) const {
    SumCase result{term.substitute_atoms(replacement), {}, ranges};
    for (const Dim& slack : slacks) result.slacks.push_back(slack.substitute_atoms(replacement));
    return result;
  }

  SumCase with_index(const std::string& name, const Dim& value) const {
    return replaced([&](const Atom& atom) {
      return atom.is_variable() && atom.text == name ? std::optional(value) : std::nullopt;
    });
  }
};

// An atom whose operands have indices, but no other such atom.
const Atom* innermost_step(const SumCase& all, const Dim& formula) {
  for (const Dim::Term& term : formula.terms()) {
    for (const AtomRef& atom : term.factors) {
      if (atom->is_variable() || !all.has_index(Dim(atom))) continue;
      const Atom* inner = innermost_step(all, atom->left);
      if (!inner) inner = innermost_step(all, atom->right);
      return inner ? inner : atom.get();
    }
  }
  return nullptr;
}

// offset + the sum of coefficient * index.
struct LinearForm {
  std::vector<std::pair<std::string, int64_t>> coefficients;
  Dim offset;
};

std::optional<LinearForm> as_linear(const Dim& formula, const IndexRanges& ranges) {
  LinearForm form{{}, formula};
  for (const auto& [name, extent] : ranges) {
    const std::optional<Dim> coefficient = formula.coefficient_of(name);
    if (!coefficient || !coefficient->is_constant()) return std::nullopt;
    if (*coefficient != 0) form.coefficients.emplace_back(name, coefficient->value());
    form.offset = form.offset.substitute({{name, 0}});
  }
  return form;
}

// From `low` to `high`, both included.
struct Span {
  Dim low, high;

  Dim length() const { return max(high - low + 1, 0); }
  // Keeps the x with coefficient * x + offset >= 0.
  void keep(int64_t coefficient, const Dim& offset) {
    const Dim bound = floor_div(offset, std::abs(coefficient));
    coefficient > 0 ? low = max(low, -bound) : high = min(high, bound);
  }
};

// Twice the sum of 1, ..., x.
Dim twice_triangle(const Dim& x) {
  const Dim last = surely_at_most(-1, x) ? x : max(x, 0);
  return last.most() <= 0 ? 0 : last * (last + 1);
}

// Twice the number of points of a rectangle with column - row <= diagonal.
Dim twice_below(const Span& rows, const Span& columns, const Dim& diagonal) {
  const Dim k = diagonal - columns.low + rows.low;
  const Dim height = rows.length();
  const Dim width = columns.length();
  return twice_triangle(k + height) - twice_triangle(k) - twice_triangle(k + height - width) +
         twice_triangle(k - width);
}

// The points of a rectangle with low <= column + slope * row <= high.
struct Band {
  std::string row, column;
  int64_t slope;
  std::optional<Dim> low, high;

  Dim points(Span rows, const Span& columns) const {
    if (slope > 0) rows = {-rows.high, -rows.low};
    const Dim up_to_high = high ? twice_below(rows, columns, low ? max(*high, *low - 1) : *high)
                                : rows.length() * columns.length() * 2;
    return floor_div(up_to_high - (low ? twice_below(rows, columns, *low - 1) : 0), 2);
  }
};

// Returns false if the form is no edge of this band.
bool add_edge(std::optional<Band>& band, const LinearForm& form) {
  const auto& [row, by_row] = form.coefficients[0];
  const auto& [column, by_column] = form.coefficients[1];
  if (form.coefficients.size() > 2 || std::abs(by_row) != std::abs(by_column)) return false;
  if (!band) band = Band{row, column, by_row / by_column};
  if (band->row != row || band->column != column || band->slope != by_row / by_column) return false;
  const Dim bound = floor_div(form.offset, std::abs(by_column));
  if (by_column > 0) band->low = max(band->low.value_or(-bound), -bound);
  if (by_column < 0) band->high = min(band->high.value_or(bound), bound);
  return true;
}

std::optional<Dim> count_points(const SumCase& all) {
  std::map<std::string, Span> box;
  for (const auto& [name, extent] : all.ranges) box[name] = {0, extent - 1};
  std::optional<Band> band;
  Dim points = 1;
  for (const Dim& slack : all.slacks) {
    const std::optional<LinearForm> form = as_linear(slack, all.ranges);
    if (!form) return std::nullopt;
    if (form->coefficients.empty()) {
      points *= is_at_most(0, slack);
    } else if (form->coefficients.size() == 1) {
      box[form->coefficients[0].first].keep(form->coefficients[0].second, form->offset);
    } else if (!add_edge(band, *form)) {
      return std::nullopt;
    }
  }
  if (band) points *= band->points(box.extract(band->row).mapped(), box.extract(band->column).mapped());
  for (const auto& [name, span] : box) points *= span.length();
  return points;
}

// One for each operand that may be the lesser. A tie goes to a constant, which ends the splitting sooner.
std::vector<SumCase> cases_of_minimum(const SumCase& all, const Atom& atom) {
  const bool left_wins_ties = !all.has_index(atom.left);
  const Dim gap = atom.right - atom.left - (left_wins_ties ? 0 : 1);
  std::vector<SumCase> cases;
  for (const bool left : {true, false}) {
    const Dim slack = left ? gap : -gap - 1;
    if (std::ranges::any_of(all.slacks, [&](const Dim& known) { return surely_at_most(known + slack, -1); }))
      continue;
    cases.push_back(all.replaced([&](const Atom& other) {
      return other == atom ? std::optional(left ? atom.left : atom.right) : std::nullopt;
    }));
    cases.back().slacks.push_back(slack);
  }
  return cases;
}

// One for each remainder of the index.
std::vector<SumCase> cases_of_index(const SumCase& all, const std::string& name, int64_t divisor) {
  std::vector<SumCase> cases;
  for (int64_t remainder = 0; remainder < divisor; ++remainder) {
    const Dim extent = ceil_div(all.ranges.at(name) - remainder, divisor);
    const Dim index = Dim::index(name, extent) * divisor + remainder;
    cases.push_back(all.with_index(name, index));
    cases.back().ranges[name] = extent;
  }
  return cases;
}

std::vector<SumCase> cases_of_quotient(const SumCase& all, const Atom& atom) {
  const auto range =
      std::ranges::find_if(all.ranges, [&](const auto& own) { return atom.left.mentions(own.first); });
  return cases_of_index(all, range->first, atom.right.value());
}

// Without an index that can only be 0, if there is one.
std::optional<SumCase> without_pinned_index(const SumCase& all) {
  for (const auto& [name, extent] : all.ranges) {
    const auto pins = [&](const Dim& slack) {
      return slack.coefficient_of(name).value_or(0).most() < 0 &&
             surely_at_most(slack.substitute({{name, 1}}), -1);
    };
    if (std::ranges::none_of(all.slacks, pins)) continue;
    SumCase pinned = all.with_index(name, 0);
    pinned.slacks.push_back(extent - 1);
    pinned.ranges.erase(name);
    return pinned;
  }
  return std::nullopt;
}

// Where an edge is steeper than a diagonal, it is one for each remainder of an index. Empty if there is none.
std::vector<SumCase> cases_of_slope(const SumCase& all) {
  for (const Dim& slack : all.slacks) {
    const std::optional<LinearForm> form = as_linear(slack, all.ranges);
    if (!form || form->coefficients.size() != 2) continue;
    const int64_t period = std::lcm(form->coefficients[0].second, form->coefficients[1].second);
    for (const auto& [name, coefficient] : form->coefficients) {
      if (period <= kLargestPeriod && period != std::abs(coefficient))
        return cases_of_index(all, name, period / std::abs(coefficient));
    }
  }
  return {};
}

}  // namespace

std::optional<Dim> sum_over_indices(const Dim& term, const IndexRanges& ranges) {
  constexpr int kMostCases = 1 << 12;
  Dim sum;
  std::vector<SumCase> pending{{term, {}, ranges}};
  for (int count = 0; !pending.empty(); ++count) {
    if (count == kMostCases) return std::nullopt;
    const SumCase all = std::move(pending.back());
    pending.pop_back();
    if (all.term == 0) continue;
    if (std::optional<SumCase> pinned = without_pinned_index(all)) {
      pending.push_back(std::move(*pinned));
      continue;
    }
    if (!all.has_index(all.term)) {
      const std::optional<Dim> points = count_points(all);
      const std::vector<SumCase> finer = points ? std::vector<SumCase>() : cases_of_slope(all);
      if (!points && finer.empty()) return std::nullopt;
      sum += all.term * points.value_or(0);
      pending = joined(std::move(pending), finer);
      continue;
    }
    const Atom* step = innermost_step(all, all.term);
    if (step && step->kind == Atom::Kind::Minimum) {
      pending = joined(std::move(pending), cases_of_minimum(all, *step));
    } else if (step && step->kind == Atom::Kind::Quotient && step->right.is_constant() &&
               step->right.value() <= kLargestPeriod) {
      pending = joined(std::move(pending), cases_of_quotient(all, *step));
    } else if (!step) {
      // The term is 0 or 1.
      pending.push_back({1, joined(all.slacks, Shape{all.term - 1}), all.ranges});
    } else {
      return std::nullopt;
    }
  }
  return sum;
}

std::optional<Dim> least_over_indices(const Dim& formula, const IndexRanges& ranges) {
  std::optional<LinearForm> form = as_linear(formula, ranges);
  if (!form) return std::nullopt;
  for (const auto& [name, coefficient] : form->coefficients)
    form->offset += coefficient < 0 ? (ranges.at(name) - 1) * coefficient : 0;
  return form->offset;
}

}  // namespace ingot
