#include "import/kit/faults.h"
#include "import/onnx/op_table.h"
#include "import/onnx/random_state.h"
#include "ir/builder.h"
#include "ir/counted_loop.h"
#include "ir/equal_sizes.h"
#include "ir/fold.h"
#include "ops/movement.h"

namespace ingot::onnx {
namespace {

Data as_data(const Values& values) { return {values.begin(), values.end()}; }
Value as_scalar(const Datum& datum) { return reshape(tensor_in(datum), {}); }
Value always() { return integer_scalar(DType::Bool, 1); }

bool is_always(Value condition) {
  const std::optional<Tensor> known = known_splat(condition);
  return known && known->integer(0) != 0;
}

// The state of the random ops goes through control flow as one more carried value, if the model has any. It
// follows the `carried` results of a body, and its arguments.
Data run_with_state(const Call& c, const Subgraph& body, const Data& arguments, size_t carried) {
  RandomState& state = c.random_state();
  const Data results = body(state.taken_from(arguments, arguments.size() - state.width()));
  return joined(state.appended_to(part(results, 0, carried)), part(results, carried));
}

Data lower_if(const Call& c) {
  const Value condition = as_scalar(c[0]);
  const std::array bodies{c.subgraph("then_branch"), c.subgraph("else_branch")};
  RandomState& state = c.random_state();
  const auto run = [&, before = state.appended_to({})](int side) {
    return run_with_state(c, bodies[side], before, 0);
  };
  const auto taken = [&] { return state.taken_from(run(outcome_of(condition) ? 0 : 1), 0); };
  if (known_splat(condition)) return taken();

  std::array<Region, 2> regions;
  std::optional<Poison> failure;
  for (const int side : {0, 1}) {
    try {
      regions[side] =
          Builder::current().build_region({}, [&](const Values&) { return tensors_in(run(side)); });
    } catch (const Poison& poison) {
      failure = failure ? c.both(*failure, poison) : poison;
    }
  }
  if (failure) throw Poison(*failure);
  // Then the condition decides a shape, and must be known.
  if (!can_join(condition, types_of(regions[0].results), types_of(regions[1].results))) return taken();
  const Values results = Builder::current().add_if(condition, std::move(regions[0]), std::move(regions[1]));
  return state.taken_from(as_data(results), 0);
}

// Maps a step's number and the carried values to their successors, followed by the values to collect.
using Step = std::function<Values(Value, const Values&)>;

// Gives the last carried values, and then the collected ones stacked along a new first axis.
Values repeat_collecting(const Dim& count, const Values& initial, const Step& step) {
  const size_t carried = initial.size();
  const Region trial =
      Builder::current().build_region(joined(std::vector<Type>{{DType::I64, {}}}, types_of(initial)),
                                      [&](const Values& now) { return step(now[0], part(now, 1)); });
  Values stacks;
  for (const Value item : part(trial.results, carried))
    stacks.push_back(zeros({item.dtype(), joined(Shape{count}, item.shape())}));
  return repeat(count, joined(initial, stacks), [&](Value number, const Values& now) {
    Values next = step(number, part(now, 0, carried));
    for (size_t i = carried; i < next.size(); ++i) next[i] = scatter(now[i], next[i], {number}, std::nullopt);
    return next;
  });
}

// How the carried data of a loop become tensors. What a step appends to a sequence is collected like a scan
// output. Only the last item is carried, and only if the body `reads_last`.
class CarriedData {
 public:
  CarriedData(Data initial, bool reads_last) : initial_(std::move(initial)), reads_last_(reads_last) {}

  Values first() const {
    Values values;
    for (const Datum& datum : initial_) {
      if (!holds<Sequence>(datum)) values.push_back(tensor_in(datum));
      if (carries_last(datum)) values.push_back(last_in(std::get<Sequence>(datum).runs));
    }
    return values;
  }

  Data arguments(const Values& carried) const {
    Data data;
    auto value = carried.begin();
    for (const Datum& datum : initial_) {
      if (!holds<Sequence>(datum)) {
        data.emplace_back(*value++);
      } else {
        data.emplace_back(carries_last(datum) ? Sequence{{Value{}, *value++}} : Sequence{{Value{}}});
      }
    }
    return data;
  }

  // The next carried values, and then a run for each sequence.
  Values successors(const Data& arguments, const Data& next) const {
    Values carried;
    Values appended;
    for (size_t i = 0; i < initial_.size(); ++i) {
      if (!holds<Sequence>(initial_[i])) {
        carried.push_back(tensor_in(next[i]));
        continue;
      }
      const Values& before = std::get<Sequence>(arguments[i]).runs;
      const Values after = as_kind<Sequence>(next[i]).runs;
      const Values added = part(after, before.size());
      const auto is_like_the_first = [&](Value run) {
        return run && part(run.shape(), 1) == part(added[0].shape(), 1);
      };
      require(part(after, 0, before.size()) == before && std::ranges::all_of(added, is_like_the_first),
              "a loop may only append to a sequence, and only items of one shape");
      appended.push_back(added.empty() ? zeros({DType::Bool, {0}}) : concat(added, 0));
      if (carries_last(initial_[i])) carried.push_back(last_in(after));
    }
    return joined(carried, appended);
  }

  // From the last carried values and the stacked runs, which it takes off the front of `values`.
  Data last(Values& values) const {
    auto stack = values.begin() + std::ssize(first());
    Data data = arguments(values);
    for (size_t i = 0; i < data.size(); ++i) {
      if (!holds<Sequence>(data[i])) continue;
      Values& runs = data[i].emplace<Sequence>(std::get<Sequence>(initial_[i])).runs;
      if (const Value run = merge_axes(*stack++, 0, 2); run.dim(0) != 0) runs.push_back(run);
    }
    values.erase(values.begin(), stack);
    return data;
  }

 private:
  bool carries_last(const Datum& datum) const {
    const auto* sequence = std::get_if<Sequence>(&datum);
    return reads_last_ && sequence && !sequence->runs.empty() && sequence->runs.back();
  }

  static Value last_in(const Values& runs) {
    return expand_dims(take(runs.back(), 0, runs.back().dim(0) - 1), 0);
  }

  Data initial_;
  bool reads_last_;
};

// The body maps (step, condition, carried...) to (condition, carried..., collected...).
class LoopLowering {
 public:
  explicit LoopLowering(const Call& call)
      : c_(call),
        body_(call.subgraph("body")),
        carried_(part(call.inputs, 2).size()),
        initial_(call.random_state().appended_to(part(call.inputs, 2))),
        limit_(call.has(0) ? as_scalar(call[0]) : Value{}),
        first_condition_(call.has(1) ? as_scalar(call[1]) : always()) {
    require(body_.output_count() > carried_, "the body has too few outputs");
  }

  Data lower() const { return c_.random_state().taken_from(results(), carried_); }

 private:
  size_t collected_count() const { return body_.output_count() - 1 - carried_; }

  Data as_loop() const {
    const bool has_sequences = std::ranges::any_of(initial_, holds<Sequence>);
    if (!has_sequences)
      return collected_count() > 0 ? as_counted_loop({initial_, false}) : as_data(as_while_loop());
    try {
      return as_counted_loop({initial_, false});
    } catch (const Poison&) {
      return as_counted_loop({initial_, true});
    }
  }

  Data results() const {
    Poison failure{};
    try {
      return as_loop();
    } catch (const Error& error) {
      failure = c_.fault(error);
    } catch (const Poison& poison) {
      failure = poison;
    }
    try {
      return unrolled();
    } catch (const Error& error) {
      failure = c_.both(failure, c_.fault(Error(fmt::format("nor can the loop be unrolled: {}", error.what()),
                                                error.needs())));
    }
    const std::optional<Data> measured = with_measured_sizes();
    if (!measured) throw failure;
    return *measured;
  }

  // Each step may then cut a piece of its own length, as EmbeddingBag does.
  std::optional<Data> with_measured_sizes() const {
    bool& measures = Builder::current().measures_carried_values;
    if (std::exchange(measures, true)) return std::nullopt;
    const std::shared_ptr<void> restore(nullptr, [&](void*) { measures = false; });
    try {
      return as_loop();
    } catch (const FatalError&) {
      throw;
    } catch (const Error&) {
      return std::nullopt;
    } catch (const Poison&) {
      return std::nullopt;
    }
  }

  // As in ONNX Runtime, the body's condition counts even if the node has no condition input.
  Data step(Value number, const Data& carried) const {
    Data results = run_with_state(c_, body_, joined(Data{number, always()}, carried), 1 + carried_);
    results[0] = as_scalar(results[0]);
    require(c_.has(0) || c_.has(1) || !is_always(tensor_in(results[0])), "the loop never ends");
    return results;
  }

  // The operands and the body of a Loop primitive that leaves out what the steps collect.
  std::pair<Values, Region> while_form(const CarriedData& data) const {
    const std::optional<Tensor> fixed_limit = limit_ ? known_splat(limit_) : std::nullopt;
    const bool is_limited = limit_ && !(fixed_limit && fixed_limit->integer(0) == INT64_MAX);
    const auto goes_on = [&](Value condition, Value number) {
      return is_limited ? condition & (number < limit_) : condition;
    };
    const Value zero = integer_scalar(DType::I64, 0);
    const Values carried = joined(Values{goes_on(first_condition_, zero), zero}, data.first());
    return {carried, Builder::current().build_region(types_of(carried), [&](const Values& now) {
              const Data arguments = data.arguments(part(now, 2));
              const Data next = step(now[1], arguments);
              return joined(Values{goes_on(tensor_in(next[0]), now[1] + 1), now[1] + 1},
                            part(data.successors(arguments, part(next, 1)), 0, now.size() - 2));
            })};
  }

  Values as_while_loop() const {
    auto [carried, region] = while_form({initial_, false});
    return part(Builder::current().add_loop(carried, std::move(region)), 2);
  }

  // The number of steps is a size of what is collected, so no data may decide it.
  Dim step_count(const CarriedData& data) const {
    const auto [carried, region] = while_form(data);
    const Value goes_on = region.results[0];
    if (limit_ && goes_on.is(ScalarOp::Less) && goes_on.operand(0) == region.results[1] &&
        goes_on.operand(1) == limit_)
      return dim_of(first_condition_) * max(dim_of(limit_), 0);
    const std::optional<CountedLoop> counted = as_counted(carried, region);
    require(counted.has_value(), "the data decides how many steps the loop's scan outputs have");
    return counted->count;
  }

  Data as_counted_loop(const CarriedData& data) const {
    Values values =
        repeat_collecting(step_count(data), data.first(), [&](Value number, const Values& carried) {
          const Data arguments = data.arguments(carried);
          const Data next = part(step(number, arguments), 1);
          return joined(data.successors(arguments, next), tensors_in(part(next, arguments.size())));
        });
    const Data last = data.last(values);
    return joined(last, as_data(values));
  }

  Data unrolled() const {
    Data carried = initial_;
    std::vector<Values> collected(collected_count());
    const int64_t limit = limit_ ? integer_of(limit_) : INT64_MAX;
    Value condition = first_condition_;
    for (int64_t number = 0; number < limit && integer_of(condition) != 0; ++number) {
      require(number < limits::kUnrolledSteps, "it has more than {} steps", limits::kUnrolledSteps);
      const Data next = step(integer_scalar(DType::I64, number), carried);
      condition = tensor_in(next[0]);
      carried = part(next, 1, 1 + carried.size());
      for (size_t i = 0; i < collected.size(); ++i)
        collected[i].push_back(tensor_in(next[1 + carried.size() + i]));
    }
    for (const Values& items : collected) {
      require(!items.empty(), "it has no steps, so its scan outputs have no shape");
      carried.emplace_back(stack(items, 0));
    }
    return carried;
  }

  const Call& c_;
  Subgraph body_;
  size_t carried_;
  Data initial_;
  Value limit_, first_condition_;
};

Values lower_scan(const Call& c) {
  require(c.opset() >= 9,
          "the batched form of opset 8 is not supported; convert the model to opset 9 or later");
  const Subgraph body = c.subgraph("body");
  const int64_t scanned = c.integer("num_scan_inputs");
  require(scanned > 0 && scanned <= std::ssize(c.inputs), "the node cannot have {} scan inputs", scanned);
  const size_t states = c.inputs.size() - scanned;
  require(body.output_count() >= states, "the body has too few outputs");
  const size_t collected = body.output_count() - states;
  const auto directed = [](Value x, int64_t direction) {
    require(direction == 0 || direction == 1, "the direction {} is neither 0 nor 1", direction);
    return direction == 1 ? reverse(x, 0) : x;
  };

  Values sequences = c.tensors(states);
  const Extents input_axes = c.integers("scan_input_axes", scanned, 0);
  const Extents input_directions = c.integers("scan_input_directions", scanned, 0);
  for (size_t i = 0; i < sequences.size(); ++i) {
    const int axis = normalize_axis(input_axes[i], sequences[i].rank());
    sequences[i] = directed(move_axis(sequences[i], axis, 0), input_directions[i]);
    require_equal(sequences[i].dim(0), sequences[0].dim(0), "the scan inputs differ in length");
  }
  RandomState& state = c.random_state();
  const Values initial = tensors_in(state.appended_to(part(c.inputs, 0, states)));
  Values results = repeat_collecting(sequences[0].dim(0), initial, [&](Value number, const Values& now) {
    Values arguments = part(now, 0, states);
    for (const Value sequence : sequences) arguments.push_back(gather(sequence, {number}, 0));
    return tensors_in(run_with_state(c, body, as_data(joined(arguments, part(now, states))), states));
  });
  results = tensors_in(state.taken_from(as_data(results), states));
  const Extents output_axes = c.integers("scan_output_axes", collected, 0);
  const Extents output_directions = c.integers("scan_output_directions", collected, 0);
  for (size_t i = 0; i < collected; ++i) {
    Value& items = results[states + i];
    items = move_axis(directed(items, output_directions[i]), 0, normalize_axis(output_axes[i], items.rank()));
  }
  return results;
}

}  // namespace

Ops control_ops() {
  return {
      {"If", Takes::Anything, lower_if},
      {"Loop", Takes::Anything, [](const Call& c) { return LoopLowering(c).lower(); }},
      {"Scan", Takes::Anything, lower_scan},
  };
}

}  // namespace ingot::onnx
