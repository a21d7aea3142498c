#include "import/tensorflow/control_flow.h"

#include "import/kit/loop_nesting.h"
#include "ir/builder.h"
#include "ir/counted_loop.h"
#include "ir/equal_sizes.h"
#include "ir/fold.h"
#include "ops/indexing.h"

namespace ingot::tensorflow {
namespace {

// A region that has been built but not used, and what it left behind.
struct Trial {
  Region region;
  Data results;
  Data store;
};

// Leaves the session's resources as they were.
Trial try_region(Session& session, const std::vector<Type>& parameters,
                 const std::function<Data(const Values&)>& body) {
  const Data before = session.store;
  const std::shared_ptr<void> undo(nullptr, [&](void*) { session.restore(before); });
  Trial trial;
  trial.region = Builder::current().build_region(parameters, [&](const Values& bound) {
    trial.results = body(bound);
    return Values{};
  });
  trial.store = session.store;
  return trial;
}

Trial try_branch(Session& session, const Branch& branch) {
  return try_region(session, {}, [&](const Values&) { return branch(); });
}

bool can_fail(const Region& region) { return has_checks(region) || !region.conditions.empty(); }

bool is_measured_in(const Datum& datum) {
  return std::ranges::any_of(components_of(datum),
                             [](Value value) { return value && is_measured(value.shape()); });
}

// Throws unless two different data can take one place. A list without items gets zeros like the other's.
void reconcile(Datum& a, Datum& b, std::string_view what, bool sizes_may_differ = false) {
  a = loaded(a);
  b = loaded(b);
  if (is_text(a) && is_text(b)) std::tie(a, b) = std::pair(as_texts(a), as_texts(b));
  const std::string message = fmt::format("{} {} and {}", what, describe(a), describe(b));
  Values first = components_of(a);
  Values second = components_of(b);
  require(a.index() == b.index() && !first.empty(), "{}", message);
  for (size_t i = 0; i < first.size(); ++i) {
    if (!first[i] && !second[i]) continue;
    if (!first[i]) first[i] = zeros(second[i].type());
    if (!second[i]) second[i] = zeros(first[i].type());
    require(first[i].dtype() == second[i].dtype() && first[i].rank() == second[i].rank(), "{}", message);
    for (int axis = 0; axis < first[i].rank() && !sizes_may_differ; ++axis) {
      if (!are_usually_equal(first[i].dim(axis), second[i].dim(axis)))
        require_same(first[i].dim(axis), second[i].dim(axis), message);
    }
  }
  a = with_components(a, first);
  b = with_components(b, second);
}

// One component of one of several data.
struct Component {
  size_t slot, index;

  auto operator<=>(const Component&) const = default;
  Value in(const Data& data) const { return components_of(data[slot])[index]; }
  void set(Data& data, Value value) const {
    Values components = components_of(data[slot]);
    components[index] = value;
    data[slot] = with_components(data[slot], components);
  }
};

// Finds what a loop changes by trial: the body is built with everything else bound to its first value, until
// nothing else changes. Slots are the loop's variables and then the resources.
class LoopLowering {
 public:
  LoopLowering(const Call& site, Data slots, size_t variables, const LoopFunctions& loop, Datum enters)
      : site_(site),
        loop_(loop),
        variables_(variables),
        first_(std::move(slots)),
        enters_(std::move(enters)) {
    do {
      try_body();
    } while (promote() || reject());
    if (holds<Poison>(enters_) || holds<Poison>(repeats_)) return;
    operands_ = {truth_of(std::get<Value>(enters_))};
    region_.results = {std::get<Value>(repeats_)};
    for (const Component& carried : carried_) {
      operands_.push_back(carried.in(first_));
      region_.results.push_back(carried.in(next_));
    }
  }

  bool has_failed(size_t slot) const { return holds<Poison>(first_[slot]); }

  // The length that a list ends with, if it and the number of steps follow from sizes.
  std::optional<Dim> last_length(size_t slot) const {
    const auto carried = carried_.find({slot, 1});
    const auto counted =
        carried == carried_.end() || operands_.empty() ? std::nullopt : as_counted(operands_, region_);
    if (!counted) return std::nullopt;
    const int position = 1 + static_cast<int>(std::distance(carried_.begin(), carried));
    if (counted->counters.contains(position)) return counted->counters.at(position) + counted->count;
    Dim last = dim_of(operands_[position]);
    // Each write makes the length the greater of itself and a counter's successor.
    for (Value length = region_.results[position]; length != region_.parameters[position];
         length = length.operand(0)) {
      const auto end = length.is(ScalarOp::Max) ? first_value(length.operand(1), *counted) : std::nullopt;
      if (!end) return std::nullopt;
      const Dim reached = *end + counted->count - 1;
      last = max(last, surely_at_most(*end - 1, last) ? reached : reached * min(counted->count, 1));
    }
    return last;
  }

  // Gives the last contents of the slots.
  Data lower() {
    Session& session = site_.session;
    Data last = first_;
    if (const auto doubt = session.faults.poison_in({enters_, repeats_})) {
      for (const Component& carried : carried_) last[carried.slot] = *doubt;
    } else {
      const Values results = Builder::current().add_loop(operands_, std::move(region_));
      size_t position = 1;
      for (const Component& carried : carried_) carried.set(last, results[position++]);
    }
    for (size_t slot = 0; slot < last.size(); ++slot) {
      if (!holds<Poison>(last[slot])) continue;
      const Poison poison = session.faults.add({}, {last[slot], next_[slot], enters_, repeats_});
      session.loop_by_fault[poison.fault] = &site_.node;
      last[slot] = poison;
    }
    return last;
  }

 private:
  // Of a value that keeps its distance from a counter.
  std::optional<Dim> first_value(Value value, const CountedLoop& counted) const {
    for (const auto& [position, first] : counted.counters) {
      if (const std::optional<Dim> distance = fixed_distance(region_.parameters[position], value))
        return first + *distance;
    }
    return std::nullopt;
  }

  void try_body() {
    std::vector<Type> types{{DType::Bool, {}}};
    for (const Component& carried : carried_) types.push_back(carried.in(first_).type());
    Trial trial = try_region(site_.session, types, [&](const Values& parameters) {
      bound_ = first_;
      size_t position = 1;
      for (const Component& carried : carried_) carried.set(bound_, parameters[position++]);
      site_.session.restore(part(bound_, variables_));
      Data next = loop_.body(part(bound_, 0, variables_));
      require(next.size() == variables_, "the loop's body gives {} values for {} variables", next.size(),
              variables_);
      repeats_ = loop_.condition(next);
      if (const auto* value = std::get_if<Value>(&repeats_)) repeats_ = truth_of(*value);
      return next;
    });
    region_ = std::move(trial.region);
    next_ = joined(trial.results, trial.store);
  }

  // Carries what changed. A failure may come of binding a value that changes, so it counts as a change.
  bool promote() {
    const size_t before = carried_.size();
    for (size_t slot = 0; slot < first_.size(); ++slot) {
      if (next_[slot] == bound_[slot]) continue;
      first_[slot] = loaded(first_[slot]);
      const Values bound = components_of(loaded(bound_[slot]));
      const Values next = next_[slot].index() == first_[slot].index() ? components_of(next_[slot]) : Values{};
      for (size_t i = 0; i < bound.size(); ++i) {
        const Component component{slot, i};
        if (next.empty() ? !bound[i] : next[i] == bound[i]) continue;
        if (!bound[i]) component.set(first_, zeros(next[i].type()));
        carried_.insert(component);
      }
    }
    return carried_.size() > before;
  }

  // Poisons what cannot be carried.
  bool reject() {
    bool rejected = false;
    for (size_t slot = 0; slot < first_.size(); ++slot) {
      if (next_[slot] == bound_[slot] || holds<Poison>(first_[slot])) continue;
      try {
        if (holds<Poison>(next_[slot])) {
          first_[slot] = next_[slot];
        } else {
          reconcile(first_[slot], next_[slot],
                    "a loop variable must keep its type and shape, but it is both");
          continue;
        }
      } catch (const Error& error) {
        first_[slot] = site_.fault(error);
      }
      std::erase_if(carried_, [&](const Component& carried) { return carried.slot == slot; });
      rejected = true;
    }
    return rejected;
  }

  const Call& site_;
  const LoopFunctions& loop_;
  size_t variables_;
  Data first_, bound_, next_;
  Datum enters_, repeats_;
  std::set<Component> carried_;
  Values operands_;  // None if the conditions have failed.
  Region region_;
};

List with_room(List list, const Dim& capacity) {
  list.set_capacity(capacity);
  list.has_room = true;
  return list;
}

// Gives the lists that have failed the room that they will need, and returns their last lengths by slot.
std::map<size_t, Dim> make_room(const LoopLowering& failed, Data& slots,
                                const std::function<LoopLowering(const Data&)>& try_loop) {
  std::map<size_t, Dim> lengths;
  Data roomy = slots;
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    const auto* list = std::get_if<List>(&slots[slot]);
    if (!list || !failed.has_failed(slot) || !known_sizes(list->length)) continue;
    roomy[slot] = with_room(*list, lengths[slot] = dim_of(list->length) + 1);
  }
  if (lengths.empty()) return {};
  const LoopLowering trial = try_loop(roomy);
  for (auto& [slot, length] : lengths) {
    const std::optional<Dim> last = trial.last_length(slot);
    if (!last) return {};
    roomy[slot] = with_room(std::get<List>(slots[slot]), length = *last);
  }
  slots = roomy;
  return lengths;
}

Data lower_steps(const Call& site, const Data& state, const LoopFunctions& loop, const Datum& enters) {
  const auto try_loop = [&](const Data& slots) {
    return LoopLowering(site, slots, state.size(), loop, enters);
  };
  Data slots = joined(state, site.session.store);
  LoopLowering plain = try_loop(slots);
  const std::map<size_t, Dim> lengths = make_room(plain, slots, try_loop);
  slots = lengths.empty() ? plain.lower() : try_loop(slots).lower();
  for (const auto& [slot, length] : lengths) {
    auto* list = std::get_if<List>(&slots[slot]);
    if (!list) continue;
    list->length = size_scalar(length, DType::I32);
    list->has_room = false;
  }
  site.session.restore(part(slots, state.size()));
  return part(slots, 0, state.size());
}

std::optional<bool> known_truth(const Datum& condition) {
  if (holds<Poison>(condition)) return std::nullopt;
  require(holds<Value>(condition), "a condition cannot be {}", describe(condition));
  const std::optional<Tensor> known = known_splat(truth_of(std::get<Value>(condition)));
  return known ? std::optional(known->integer(0) != 0) : std::nullopt;
}

}  // namespace

Value truth_of(Value x) {
  if (x.rank() > 0) return size_scalar(product(x.shape()), DType::I64) > 0;
  return cast(x, DType::Bool);
}

Data lower_branches(const Call& site, const Datum& condition, const Branch& if_true, const Branch& if_false) {
  if (const auto known = known_truth(condition)) return *known ? if_true() : if_false();
  Session& session = site.session;
  Trial first = try_branch(session, if_true);
  Trial second = try_branch(session, if_false);
  const size_t count = first.results.size();
  require(second.results.size() == count, "the branches give {} and {} results", count,
          second.results.size());
  first.store.resize(second.store.size());
  Data results = joined(first.results, first.store);
  Data others = joined(second.results, second.store);

  const auto agree_in = [&](const auto& property) {
    return std::ranges::equal(first.results, second.results, [&](const Datum& a, const Datum& b) {
      return !holds<Value>(a) || !holds<Value>(b) ||
             std::invoke(property, std::get<Value>(a)) == std::invoke(property, std::get<Value>(b));
    });
  };
  const bool sizes_choose = !agree_in(&Value::shape) && holds<Value>(condition) &&
                            derived_sizes(truth_of(std::get<Value>(condition)));
  if (sizes_choose && !agree_in(&Value::rank))
    return outcome_of(truth_of(std::get<Value>(condition))) ? if_true() : if_false();

  std::vector<Component> differing;
  for (size_t slot = 0; slot < results.size(); ++slot) {
    if (results[slot] == others[slot]) continue;
    if (const auto poison = session.faults.poison_in({results[slot], others[slot], condition})) {
      results[slot] = *poison;
      continue;
    }
    try {
      reconcile(results[slot], others[slot], "the branches must agree in type and shape, but give",
                sizes_choose || is_measured_in(results[slot]) || is_measured_in(others[slot]));
    } catch (const Error& error) {
      results[slot] = site.fault(error);
    }
    for (Component component{slot, 0}; component.index < components_of(results[slot]).size();
         ++component.index) {
      if (component.in(results) == component.in(others)) continue;
      differing.push_back(component);
      first.region.results.push_back(component.in(results));
      second.region.results.push_back(component.in(others));
    }
  }
  if (!differing.empty() ||
      (holds<Value>(condition) && (can_fail(first.region) || can_fail(second.region)))) {
    const Values chosen = Builder::current().add_if(truth_of(std::get<Value>(condition)),
                                                    std::move(first.region), std::move(second.region));
    for (size_t i = 0; i < chosen.size(); ++i) differing[i].set(results, chosen[i]);
  }
  session.restore(part(results, count));
  return part(results, 0, count);
}

Data lower_guarded(const Call& site, Value guard, const Branch& lower) {
  const Data before = site.session.store;
  const Trial trial = try_branch(site.session, lower);
  const bool seen =
      part(trial.store, 0, before.size()) != before || can_fail(trial.region) ||
      std::ranges::any_of(trial.region.nodes, [](const Node* node) { return !node->regions.empty(); });
  if (!seen) return lower();
  return lower_branches(site, guard, lower, [&] {
    Data blanks;
    for (const Datum& result : trial.results) {
      Values components = components_of(result);
      for (Value& component : components) {
        // Sizes and constants are worth keeping known.
        if (component && !component.as<Constant>() && !component.as<Sizes>())
          component = zeros(component.type());
      }
      blanks.push_back(with_components(result, components));
    }
    return blanks;
  });
}

Data lower_loop(const Call& site, const Data& initial, const LoopFunctions& loop) {
  Session& session = site.session;
  const LoopNesting nesting(session.loop_depth);
  Data state = initial;
  Datum enters = loop.condition(state);
  const int64_t unrolled = session.unrolled.contains(&site.node) ? limits::kUnrolledSteps : 0;
  for (int64_t step = 0; step < unrolled && known_truth(enters) == true; ++step) {
    state = loop.body(state);
    enters = loop.condition(state);
  }
  return known_truth(enters) == false ? state : lower_steps(site, state, loop, enters);
}

}  // namespace ingot::tensorflow
