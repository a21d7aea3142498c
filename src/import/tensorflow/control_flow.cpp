#include "import/tensorflow/control_flow.h"

#include "import/kit/loop_nesting.h"
#include "ir/builder.h"
#include "ir/equal_sizes.h"
#include "ir/fold.h"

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

// Throws unless two different data can take one place. A list without items gets zeros like the other's.
void reconcile(Datum& a, Datum& b, std::string_view what) {
  a = loaded(a);
  b = loaded(b);
  const std::string message = fmt::format("{} {} and {}", what, describe(a), describe(b));
  Values first = components_of(a);
  Values second = components_of(b);
  require(a.index() == b.index() && !first.empty(), "{}", message);
  for (size_t i = 0; i < first.size(); ++i) {
    if (!first[i] && !second[i]) continue;
    if (!first[i]) first[i] = zeros(second[i].type());
    if (!second[i]) second[i] = zeros(first[i].type());
    require(first[i].dtype() == second[i].dtype() && first[i].rank() == second[i].rank(), "{}", message);
    for (int axis = 0; axis < first[i].rank(); ++axis)
      require_same(first[i].dim(axis), second[i].dim(axis), message);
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
  LoopLowering(const Call& site, const Data& initial, const LoopFunctions& loop)
      : site_(site), loop_(loop), variables_(initial.size()), first_(joined(initial, site.session.store)) {}

  Data lower(const Datum& enters) {
    do {
      try_body();
    } while (promote() || reject());
    Session& session = site_.session;
    Data last = first_;
    if (const auto doubt = session.faults.poison_in({enters, repeats_})) {
      for (const Component& carried : carried_) last[carried.slot] = *doubt;
    } else {
      Values operands{truth_of(std::get<Value>(enters))};
      region_.results = {std::get<Value>(repeats_)};
      for (const Component& carried : carried_) {
        operands.push_back(carried.in(first_));
        region_.results.push_back(carried.in(next_));
      }
      const Values results = Builder::current().add_loop(operands, std::move(region_));
      size_t position = 1;
      for (const Component& carried : carried_) carried.set(last, results[position++]);
    }
    for (size_t slot = 0; slot < last.size(); ++slot) {
      if (!holds<Poison>(last[slot])) continue;
      const Poison poison = session.faults.add({}, {last[slot], next_[slot], enters, repeats_});
      session.loop_by_fault[poison.fault] = &site_.node;
      last[slot] = poison;
    }
    session.restore(part(last, variables_));
    return part(last, 0, variables_);
  }

 private:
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
  Datum repeats_;
  std::set<Component> carried_;
  Region region_;
};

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

  std::vector<Component> differing;
  for (size_t slot = 0; slot < results.size(); ++slot) {
    if (results[slot] == others[slot]) continue;
    if (const auto poison = session.faults.poison_in({results[slot], others[slot], condition})) {
      results[slot] = *poison;
      continue;
    }
    try {
      reconcile(results[slot], others[slot], "the branches must agree in type and shape, but give");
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
  return known_truth(enters) == false ? state : LoopLowering(site, state, loop).lower(enters);
}

}  // namespace ingot::tensorflow
