// A recurrent layer's step is short and waits for the one before, so whatever need not be in it goes:
//
//   - counters but one, checks of indices that follow the counter, and values that are carried twice;
//   - what is the same in every step;
//   - a layer over the step's slice of an outer tensor, which is done for all steps in one contraction;
//   - a history of which only the last entry is read.
#include "ir/builder.h"
#include "ir/counted_loop.h"
#include "ir/exactness.h"
#include "ir/fold.h"
#include "ir/ops.h"
#include "ir/replay.h"
#include "ir/rewrite.h"
#include "passes/costs.h"
#include "passes/fixed_index.h"
#include "passes/passes.h"
#include "passes/stacking.h"

namespace ingot {
namespace {

// A shorter sum is done in the time that it takes to store its result and load it again.
constexpr double kShortestHoistedSum = 12;
constexpr double kMostHoistedElements = 1 << 26;

// A loop's body as a function of the step, an int64 scalar that is its first parameter.
struct SteppedLoop {
  Dim count;
  Values initial;
  Region body;
};

// An integer scalar that is first + stride * step.
struct Progression {
  Dim first;
  int64_t stride;
};

// Rewrites a body in terms of the step, following the indices that are affine in it.
class StepIndexer {
 public:
  StepIndexer(Value step, Dim count) : step_(step), count_(std::move(count)) {}

  Value counter(const Dim& first, DType dtype) { return spelt({first, 1}, dtype); }

  Value edit(const Node& node, const Values& operands) {
    if (const Value plain = without_fixed_index(node, operands)) return plain;
    if (Value{&node}.is(ScalarOp::Less) && node.types[0].rank() == 0) return decided(operands);
    if (node.as<Elementwise>()) {
      const DType dtype = node.types[0].dtype;
      const auto result =
          node.types[0].rank() == 0 ? progression(node.as<Elementwise>()->op, operands) : std::nullopt;
      return result && (dtype == DType::I32 || dtype == DType::I64) ? spelt(*result, dtype) : Value{};
    }
    const auto index = operands.empty() ? known_.end() : known_.find(operands.back());
    if (index == known_.end()) return {};
    const auto& [first, stride] = index->second;
    if (const auto* op = node.as<Gather>();
        op && operands.size() == 2 && stays_below(index->second, operands[0].dim(op->axis)))
      return gather(slice(operands[0], op->axis, first, count_, stride), {step_}, op->axis);
    if (node.as<Scatter>() && operands.size() == 3 && first == 0 && stride == 1)
      return Builder::current().add(node.primitive, {operands[0], operands[1], step_});
    return {};
  }

 private:
  Dim last_of(const Progression& index) const { return index.first + (count_ - 1) * index.stride; }

  bool stays_below(const Progression& index, const Dim& extent) const {
    const Dim last = last_of(index);
    return surely_at_most(0, index.stride < 0 ? last : index.first) &&
           surely_at_most((index.stride < 0 ? index.first : last) + 1, extent);
  }

  Value spelt(const Progression& index, DType dtype) {
    Value value = index.stride == 1 ? step_ : step_ * index.stride;
    if (index.first != 0) value = value + size_scalar(index.first, DType::I64);
    value = cast(value, dtype);
    // Within these bounds nothing has wrapped, and products cannot.
    const auto fits = [](const Dim& end) { return end.magnitude_is_at_most(limits::kAxisSize); };
    if (fits(index.first) && fits(last_of(index)) && fits(index.stride) && !step_.as<Constant>())
      known_.emplace(value, index);
    return value;
  }

  // Nothing unless each operand is a progression or a size.
  std::vector<Progression> progressions_of(const Values& operands) const {
    std::vector<Progression> parts;
    for (const Value operand : operands) {
      const auto known = known_.find(operand);
      const auto sizes = known_sizes(operand);
      if (known != known_.end()) {
        parts.push_back(known->second);
      } else if (sizes && sizes->at(0).magnitude_is_at_most(limits::kAxisSize)) {
        parts.push_back({sizes->at(0), 0});
      } else {
        return {};
      }
    }
    return parts;
  }

  // The outcome of a < b, if it is the same in every step. That drops the checks of indices.
  Value decided(const Values& operands) const {
    const std::vector<Progression> parts = progressions_of(operands);
    if (parts.empty() || parts[1].stride != 0) return {};
    const auto& [first, stride] = parts[0];
    const Dim last = last_of(parts[0]);
    if (surely_at_most((stride < 0 ? first : last) + 1, parts[1].first)) return scalar(DType::Bool, 1);
    return surely_at_most(parts[1].first, stride < 0 ? last : first) ? scalar(DType::Bool, 0) : Value{};
  }

  std::optional<Progression> progression(ScalarOp op, const Values& operands) const {
    const std::vector<Progression> parts = progressions_of(operands);
    if (parts.empty()) return std::nullopt;
    const Progression& a = parts.front();
    const Progression& b = parts.back();
    if (a.stride == 0 && b.stride == 0) return std::nullopt;
    switch (op) {
      case ScalarOp::Cast: return a;
      case ScalarOp::Add: return Progression{a.first + b.first, a.stride + b.stride};
      case ScalarOp::Sub: return Progression{a.first - b.first, a.stride - b.stride};
      default: return std::nullopt;
    }
  }

  Value step_;
  Dim count_;
  std::unordered_map<Value, Progression, ValueHash> known_;
};

class Hoister {
 public:
  explicit Hoister(const SteppedLoop& loop) : loop_(loop), step_(loop.body.parameters[0]) {}

  Values run() {
    for (const Node* node : loop_.body.nodes) {
      const Kind kind = classify(*node);
      for (int i = 0; i < std::ssize(node->types); ++i) kinds_[{node, i}] = kind;
      if (kind == Kind::Invariant) replay_.add(*node);
      if (kind == Kind::Streamed) stream(*node);
    }
    std::unordered_map<const Node*, Value> sums;
    for (const Node* node : loop_.body.nodes) {
      if (const Value sum = stream_bias(*node)) sums[node] = sum;
    }
    return repeat(loop_.count, loop_.initial, [&](Value step, const Values& now) {
      const Values arguments = joined(Values{step}, now);
      for (size_t i = 0; i < arguments.size(); ++i) replay_.bind(loop_.body.parameters[i], arguments[i]);
      return replay_.run(loop_.body, [&](const Node& node, const Values&) {
        if (const auto sum = sums.find(&node); sum != sums.end())
          return gather(sum->second, {step}, 0) + replay_.copy_of(biased_sum(node)->late);
        const auto stream = streams_.find({&node});
        return stream != streams_.end() && stream->second.worthwhile
                   ? gather(stream->second.all_steps, {step}, 0)
                   : Value{};
      });
    });
  }

 private:
  enum class Kind { Invariant, Streamed, Recurrent };

  struct Stream {
    Value all_steps;
    bool worthwhile;  // It is a mere view, or comes from a contraction that gains by having more rows.
    bool follows_layer;
  };

  // (early + late) + bias, where only `late` needs the step before.
  struct BiasedSum {
    Value early, late, bias;
  };

  Kind kind_of(Value value) const {
    const auto found = kinds_.find(value);
    return found == kinds_.end() ? Kind::Invariant : found->second;
  }

  bool reads_step(const Node& node) const {
    return node.as<Gather>() && node.operands.size() == 2 && node.operands[1] == step_ &&
           kind_of(node.operands[0]) == Kind::Invariant &&
           node.operands[0].dim(node.as<Gather>()->axis) == loop_.count;
  }

  Kind classify(const Node& node) const {
    if (node.as<Parameter>() || !node.regions.empty()) return Kind::Recurrent;
    if (reads_step(node)) return Kind::Streamed;
    Kind kind = Kind::Invariant;
    for (const Value operand : node.operands) kind = std::max(kind, kind_of(operand));
    // A loop of no steps fails no check.
    if (kind == Kind::Invariant && node.as<Check>() && loop_.count.least() < 1) return Kind::Recurrent;
    const bool fits = can_stack(node) &&
                      typical_size(joined(Shape{loop_.count}, node.types[0].shape)) <= kMostHoistedElements;
    return kind == Kind::Streamed && !fits ? Kind::Recurrent : kind;
  }

  bool gains_by_rows(const Node& node) const {
    const auto* op = node.as<Contract>();
    if (!op || kind_of(node.operands[0]) == kind_of(node.operands[1])) return false;
    const Shape extents = op->label_extents(node.operands[0].shape(), node.operands[1].shape());
    return typical_size(part(extents, op->rank)) >= kShortestHoistedSum;
  }

  void stream(const Node& node) {
    Builder::current().set_origin(node.origin);
    if (reads_step(node)) {
      streams_[{&node}] = {move_axis(replay_.copy_of(node.operands[0]), node.as<Gather>()->axis, 0), true,
                           false};
      return;
    }
    std::vector<Stackable> operands;
    bool follows_layer = gains_by_rows(node);
    for (const Value operand : node.operands) {
      const auto stream = streams_.find(operand);
      const bool stacked = stream != streams_.end();
      operands.push_back({stacked ? stream->second.all_steps : replay_.copy_of(operand), stacked});
      follows_layer |= stacked && stream->second.follows_layer;
    }
    const bool mere_view = node.as<View>() && streams_.at(node.operands[0]).worthwhile;
    streams_[{&node}] = {apply_stacked(node, operands, loop_.count), mere_view || follows_layer,
                         follows_layer};
  }

  std::optional<BiasedSum> biased_sum(const Node& node) const {
    const Value total{&node};
    if (!total.is(ScalarOp::Add) || !total.operand(0).is(ScalarOp::Add)) return std::nullopt;
    for (const int side : {0, 1}) {
      const BiasedSum sum{total.operand(0).operand(side), total.operand(0).operand(1 - side),
                          total.operand(1)};
      if (sum.early.as<Contract>() && kind_of(sum.early) == Kind::Streamed &&
          streams_.at(sum.early).worthwhile && kind_of(sum.late) == Kind::Recurrent)
        return sum;
    }
    return std::nullopt;
  }

  Value stream_bias(const Node& node) const {
    const std::optional<BiasedSum> sum = biased_sum(node);
    if (!sum) return {};
    const auto* bias = sum->bias.before<View>().as<Constant>();
    if (!bias || !has_trained_weights(sum->early.node->operands) ||
        !all_within(bias->value, kLargestMovedShift))
      return {};
    Builder::current().set_origin(node.origin);
    return streams_.at(sum->early).all_steps + replay_.copy_of(sum->bias);
  }

  const SteppedLoop& loop_;
  Value step_;
  Replay replay_;
  std::unordered_map<Value, Kind, ValueHash> kinds_;
  std::unordered_map<Value, Stream, ValueHash> streams_;
};

// For a carried value that the body only writes, one that it also reads and that ends the same.
std::optional<size_t> twin_of(const SteppedLoop& loop, size_t i,
                              const std::unordered_set<Value, ValueHash>& read) {
  const Region& body = loop.body;
  if (read.contains(body.parameters[i + 1])) return std::nullopt;
  for (size_t j = 0; j < body.results.size(); ++j) {
    if (body.results[j].before<Reshape>() == body.results[i].before<Reshape>() &&
        read.contains(body.parameters[j + 1]))
      return j;
  }
  return std::nullopt;
}

Values run_stepped(const SteppedLoop& loop) {
  const Values results = Hoister(loop).run();
  std::unordered_set<Value, ValueHash> read(loop.body.results.begin(), loop.body.results.end());
  for_each_node(loop.body,
                [&](const Node& node) { read.insert(node.operands.begin(), node.operands.end()); });
  Values merged = results;
  for (size_t i = 0; i < results.size(); ++i) {
    if (const auto twin = twin_of(loop, i, read))
      merged[i] = select(size_scalar(loop.count, DType::I64) > 0, reshape(results[*twin], results[i].shape()),
                         loop.initial[i]);
  }
  return merged;
}

Values simplify_loop(const Values& initial, const Region& body) {
  const std::optional<CountedLoop> counted = as_counted(initial, body);
  if (!counted || has_measures(body)) return {};
  Values results = initial;
  results[0] = scalar(DType::Bool, 0);
  Axes kept;
  for (int i = 1; i < std::ssize(initial); ++i) {
    if (counted->counters.contains(i)) {
      results[i] = size_scalar(counted->counters.at(i) + counted->count, initial[i].dtype());
    } else if (body.results[i] != body.parameters[i]) {
      kept.push_back(i);
    }
  }
  const auto kept_of = [&](const Values& values) {
    Values some;
    for (const int i : kept) some.push_back(values[i]);
    return some;
  };
  const auto one_step = [&](const Values& arguments) {
    StepIndexer indexer(arguments[0], counted->count);
    Replay replay;
    for (size_t i = 0; i < initial.size(); ++i) replay.bind(body.parameters[i], initial[i]);
    for (size_t i = 0; i < kept.size(); ++i) replay.bind(body.parameters[kept[i]], arguments[i + 1]);
    for (const auto& [i, first] : counted->counters)
      replay.bind(body.parameters[i], indexer.counter(first, initial[i].dtype()));
    replay.bind(body.parameters[0], scalar(DType::Bool, 1));
    return kept_of(replay.run(body, std::bind_front(&StepIndexer::edit, &indexer)));
  };
  if (counted->count == 0 || (kept.empty() && !has_checks(body))) return results;
  const Values first = joined(Values{integer_scalar(DType::I64, 0)}, kept_of(initial));
  const Values last = counted->count == 1
                          ? one_step(first)
                          : run_stepped({counted->count, kept_of(initial),
                                         Builder::current().build_region(types_of(first), one_step)});
  for (size_t i = 0; i < kept.size(); ++i) results[kept[i]] = last[i];
  return results;
}

// The last entry of a history is the final value of the state that it records.
Value last_of_history(const View& entry, Value history) {
  const Node& loop = *history.node;
  const Region& body = loop.regions[0];
  const Value next = body.results[history.index];
  const auto* write = next.as<Scatter>();
  if (!write || write->combine || next.node->operands.size() != 3) return {};
  const auto counted = as_counted(loop.operands, body);
  const std::optional<int> step = counted ? counted->step() : std::nullopt;
  const auto state = std::ranges::find(body.results, next.operand(1));
  const int axis = write->layout.axis;
  if (!step || next.operand(2) != body.parameters[*step] || state == body.results.end() ||
      entry.starts[axis] != counted->count - 1 ||
      std::ranges::count(entry.axes, axis, &View::Axis::source) > 0)
    return {};
  View rest = entry;
  rest.starts[axis] = 0;
  return view(expand_dims({&loop, static_cast<int>(state - body.results.begin())}, axis), rest);
}

Value read_loop_result(const Site& site) {
  const Value plain = without_fixed_index(site.node, site.operands);
  const Value read = plain || !site.node.as<View>() ? plain : view(site.operands[0], *site.node.as<View>());
  if (!read || !read.as<View>() || !read.operand(0).as<Loop>()) return plain;
  const Value state = last_of_history(*read.as<View>(), read.operand(0));
  return state ? state : plain;
}

}  // namespace

Graph hoist_from_loops(const Graph& graph) { return rewrite(graph, read_loop_result, simplify_loop); }

}  // namespace ingot
