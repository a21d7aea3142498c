// Branches and loops, and the ops that use the state which those must pass along.
#include "import/kit/loop_nesting.h"
#include "import/tflite/op_table.h"
#include "ir/builder.h"
#include "ir/equal_sizes.h"
#include "ir/fold.h"
#include "ops/array_ops.h"
#include "ops/random.h"

namespace ingot::tflite {
namespace {

// Inside a branch or a loop, the slots that it may write count as further results.
class Carrier {
 public:
  explicit Carrier(const Call& c)
      : session_(c.frame.session), slots_(session_.scheduler.writes(c.frame.subgraph, c.op)) {}

  Data with_state(Data tensors) const {
    for (const Slot& slot : slots_) tensors.push_back(session_.store[slot]);
    return tensors;
  }

  // Puts the state back into its slots.
  Data without_state(const Data& all) const {
    const size_t tensors = all.size() - slots_.size();
    size_t position = tensors;
    for (const Slot& slot : slots_) session_.store[slot] = all[position++];
    return part(all, 0, tensors);
  }

  Data call(int subgraph, const Data& all) const {
    return with_state(session_.call(subgraph, without_state(all)));
  }

 private:
  Session& session_;
  Slots slots_;
};

bool has_poison(const Data& data) { return std::ranges::any_of(data, holds<Poison>); }

Value condition_of(const Datum& datum) {
  const Value value = as_kind<Value>(datum);
  require(value.dtype() == DType::Bool, "a condition must be one bool, not {}", value.type().text());
  return reshape(value, {});
}

Data choose_branch(const Call& c) {
  const auto& options = c.options<schema::IfOptions>();
  const Carrier carrier(c);
  const Data before = carrier.with_state(part(c.inputs, 1));
  require(c.has(0), "input 0 is missing");
  const Value condition = holds<Poison>(c.inputs[0]) ? Value{} : condition_of(c.inputs[0]);
  const auto taken = [&] {
    const int subgraph = outcome_of(condition) ? options.then_subgraph() : options.else_subgraph();
    return carrier.without_state(carrier.call(subgraph, before));
  };
  if (condition && known_splat(condition)) return taken();

  const auto build = [&](int subgraph, Data& results) {
    return Builder::current().build_region({}, [&](const Values&) {
      results = carrier.call(subgraph, before);
      return Values{};
    });
  };
  Data first;
  Data second;
  Region if_true = build(options.then_subgraph(), first);
  Region if_false = build(options.else_subgraph(), second);
  require(first.size() == second.size(), "its branches differ in their number of results");
  Data merged(first.size());
  std::vector<size_t> differing;
  for (size_t i = 0; i < merged.size(); ++i) {
    if (first[i] == second[i]) {
      merged[i] = first[i];
    } else if (const auto poison = c.frame.session.faults.poison_in({c.inputs[0], first[i], second[i]})) {
      merged[i] = *poison;
    } else if (!holds<Unset>(first[i]) && !holds<Unset>(second[i])) {
      if_true.results.push_back(as_kind<Value>(first[i]));
      if_false.results.push_back(as_kind<Value>(second[i]));
      differing.push_back(i);
    }
  }
  // Then the condition decides a shape, and must be known.
  if (condition && !can_join(condition, types_of(if_true.results), types_of(if_false.results)))
    return taken();
  if (condition) {
    const Values results = Builder::current().add_if(condition, std::move(if_true), std::move(if_false));
    for (size_t i = 0; i < results.size(); ++i) merged[differing[i]] = results[i];
  }
  return carrier.without_state(merged);
}

class WhileLoop {
 public:
  explicit WhileLoop(const Call& c)
      : session_(c.frame.session),
        carrier_(c),
        condition_(c.options<schema::WhileOptions>().condition_subgraph()),
        body_(session_.file.subgraph(c.options<schema::WhileOptions>().body_subgraph())),
        start_(carrier_.with_state(c.inputs)),
        nesting_(session_.loop_depth) {
    require(body_.inputs.size() == c.inputs.size() && body_.outputs.size() == c.inputs.size() &&
                session_.file.subgraph(condition_).outputs.size() == 1,
            "its subgraphs do not fit its {} inputs", c.inputs.size());
  }

  // A loop whose shapes change from step to step can still be unrolled, if the number of steps is known.
  Data lower() const {
    try {
      const Data rolled = as_loop();
      return carrier_.without_state(has_poison(rolled) && !has_poison(start_) ? unrolled().value_or(rolled)
                                                                              : rolled);
    } catch (const Error&) {
      if (const std::optional<Data> steps = unrolled()) return carrier_.without_state(*steps);
      throw;
    }
  }

 private:
  // The condition may write state too.
  Datum test(Data& all) const {
    const Data results = carrier_.call(condition_, all);
    std::ranges::copy(part(results, 1), all.begin() + std::ssize(body_.inputs));
    return holds<Poison>(results[0]) ? results[0] : Datum{condition_of(results[0])};
  }

  Data as_loop() const {
    Data all = start_;
    Data causes{test(all)};
    // What the body hands straight back stays outside, so that weights and sizes remain known.
    std::vector<size_t> changing;
    Values carried{holds<Poison>(causes[0]) ? scalar(DType::Bool, 0) : std::get<Value>(causes[0])};
    for (size_t i = 0; i < all.size(); ++i) {
      if (!holds<Value>(all[i]) || (i < body_.inputs.size() && body_.inputs[i] == body_.outputs[i])) continue;
      changing.push_back(i);
      carried.push_back(std::get<Value>(all[i]));
    }
    const auto assign = [&](const Values& values) {
      for (size_t i = 0; i < changing.size(); ++i) all[changing[i]] = values[i + 1];
    };
    Region region = Builder::current().build_region(types_of(carried), [&](const Values& now) {
      assign(now);
      Data next = carrier_.call(body_.index, all);
      const Datum again = test(next);
      causes = joined(causes, all, next, Data{again});
      if (has_poison(causes)) return Values{};
      Values results{std::get<Value>(again)};
      for (const size_t i : changing) results.push_back(as_kind<Value>(next[i]));
      for (size_t i = 0; i < all.size(); ++i)
        require(holds<Value>(all[i]) || holds<Unset>(all[i]) || all[i] == next[i],
                "a loop can change only real numbers");
      return results;
    });
    if (const auto poison = session_.faults.poison_in(causes)) return Data(all.size(), *poison);
    assign(Builder::current().add_loop(carried, std::move(region)));
    return all;
  }

  std::optional<Data> unrolled() const {
    Data all = start_;
    for (int step = 0; step <= limits::kUnrolledSteps; ++step) {
      const Datum again = test(all);
      const std::optional<Tensor> known =
          holds<Poison>(again) ? std::nullopt : known_splat(std::get<Value>(again));
      if (!known || has_poison(all)) break;
      if (known->integer(0) == 0) return all;
      all = carrier_.call(body_.index, all);
    }
    return std::nullopt;
  }

  Session& session_;
  Carrier carrier_;
  int condition_;
  const Subgraph& body_;
  Data start_;
  LoopNesting nesting_;
};

Data initialize_once(const Call& c) {
  Session& session = c.frame.session;
  require(session.initializing, "it must come before any use of a variable, outside branches and loops");
  session.call(c.options<schema::CallOnceOptions>().subgraph(), {});
  return {};
}

const Slot& handle_of(const Call& c) {
  require(c.declared(0).type() == schema::TensorType::RESOURCE, "its first input is not a variable's handle");
  return c.input_as<Slot>(0);
}

Data read_variable(const Call& c) {
  const Datum& contents = c.frame.session.store[handle_of(c)];
  require(!holds<Unset>(contents), "the variable '{}' is read before it has a value", handle_of(c).name);
  return {contents};
}

Data assign_variable(const Call& c) {
  c.frame.session.store[handle_of(c)] = c[1];
  return {};
}

// An op with seeds moves its own generator on by `blocks`.
RandomStream draw_stream(const Call& c, const Dim& blocks) {
  Datum& stored = c.frame.session.store[random_slot(c.frame.subgraph, c.op)];
  require(!holds<Unset>(stored), "a variable cannot start with random numbers");
  Value state = as_kind<Value>(stored);
  const auto& o = c.options<schema::RandomOptions>();
  const RandomStream stream =
      has_seeds(c.op) ? next_stream(state, o.seed(), o.seed2(), blocks) : next_stream(state);
  stored = state;
  return stream;
}

Op distribution(std::string_view name, Value (*draw)(const RandomStream&, const Type&)) {
  return {name, [draw](const Call& c) {
            const Shape shape = shape_from(c[0]);
            return draw(draw_stream(c, ceil_div(product(shape), 4)), {DType::F32, shape});
          }};
}

Value draw_categories(const Call& c) {
  const Dim samples = size_from(c[1]);
  const RandomStream stream = draw_stream(c, blocks_reserved_for_categories(c[0].dim(0), samples));
  return cast(random_categories(stream, c[0], samples), c.output_dtype());
}

}  // namespace

Ops control_ops() {
  using enum Handling;
  return {
      {"ASSIGN_VARIABLE", assign_variable, Quantized},
      {"CALL_ONCE", initialize_once},
      {"IF", choose_branch, Quantized},
      {"MULTINOMIAL", draw_categories},
      {"READ_VARIABLE", read_variable, Quantized},
      {"VAR_HANDLE", [](const Call& c) { return resource_slot(c.op); }},
      {"WHILE", [](const Call& c) { return WhileLoop(c).lower(); }, Quantized},
      distribution("RANDOM_STANDARD_NORMAL", random_normal),
      distribution("RANDOM_UNIFORM", random_uniform),
  };
}

}  // namespace ingot::tflite
