#include "ir/counted_loop.h"

#include "ir/fold.h"

namespace ingot {
namespace {

constexpr int kMostLimits = 8;

// A scalar that depends on sizes alone, and is small enough for sums with it not to overflow.
std::optional<Dim> modest_size(Value value) {
  const auto sizes = value.rank() == 0 ? known_sizes(value) : std::nullopt;
  if (!sizes || sizes->at(0).constant_term() > limits::kAxisSize ||
      sizes->at(0).constant_term() < -limits::kAxisSize)
    return std::nullopt;
  return sizes->at(0);
}

bool is_successor(Value next, Value now) {
  const auto adds_one = [&](int side) {
    return next.operand(side) == now && modest_size(next.operand(1 - side)) == Dim(1);
  };
  return (now.dtype() == DType::I32 || now.dtype() == DType::I64) && next.is(ScalarOp::Add) &&
         (adds_one(0) || adds_one(1));
}

Values conjuncts(Value condition) {
  Values terms{condition};
  for (size_t i = 0; i < terms.size() && terms.size() < kMostLimits;) {
    if (terms[i].is(ScalarOp::And)) {
      terms.push_back(terms[i].operand(1));
      terms[i] = terms[i].operand(0);
    } else {
      ++i;
    }
  }
  return terms;
}

// For `counter < limit`, the steps that are left.
std::optional<Dim> slack_of(Value comparison, const std::optional<Dim>& counter) {
  if (!counter) return std::nullopt;
  const std::optional<Dim> limit = modest_size(comparison.operand(1));
  return limit ? std::optional(*limit - *counter) : std::nullopt;
}

// Whether all of `sizes` are positive when all of `given` are.
bool positive_if(const std::vector<Dim>& sizes, const std::vector<Dim>& given) {
  return std::ranges::all_of(sizes, [&](const Dim& size) {
    return size.least() > 0 || std::ranges::any_of(given, [&](const Dim& known) {
             return known.most() <= 0 || surely_at_most(known, size);
           });
  });
}

}  // namespace

std::optional<int> CountedLoop::step() const {
  for (const auto& [position, first] : counters) {
    if (first == 0) return position;
  }
  return std::nullopt;
}

std::optional<CountedLoop> as_counted(const Values& initial, const Region& body) {
  CountedLoop loop;
  for (int i = 1; i < std::ssize(initial); ++i) {
    const std::optional<Dim> first = modest_size(initial[i]);
    if (first && is_successor(body.results[i], body.parameters[i])) loop.counters[i] = *first;
  }

  std::vector<Dim> slacks;
  for (const Value term : conjuncts(body.results[0])) {
    if (term == body.parameters[0]) continue;
    if (!term.is(ScalarOp::Less)) return std::nullopt;
    const auto counter = std::ranges::find(loop.counters, term.operand(0),
                                           [&](const auto& entry) { return body.results[entry.first]; });
    const auto slack = counter == loop.counters.end() ? std::nullopt : slack_of(term, counter->second);
    if (!slack) return std::nullopt;
    slacks.push_back(*slack);
  }

  // The first step has a condition of its own, which must hold exactly if the count is positive.
  std::vector<Dim> on_entry;
  for (const Value term : conjuncts(initial[0])) {
    const auto slack =
        term.is(ScalarOp::Less) ? slack_of(term, modest_size(term.operand(0))) : modest_size(term);
    if (!slack) return std::nullopt;
    on_entry.push_back(*slack);
  }
  if (slacks.empty() || !positive_if(slacks, on_entry) || !positive_if(on_entry, slacks)) return std::nullopt;
  loop.count = slacks[0];
  for (const Dim& slack : slacks) loop.count = min(loop.count, slack);
  loop.count = max(loop.count, 0);
  return loop;
}

}  // namespace ingot
