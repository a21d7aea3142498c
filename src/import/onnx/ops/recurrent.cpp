#include <cmath>

#include "import/onnx/op_table.h"
#include "ops/maths.h"
#include "ops/movement.h"
#include "ops/products.h"
#include "ops/recurrence.h"
#include "support/text.h"

namespace ingot::onnx {
namespace {

using Activation = std::function<Value(Value)>;

// Each activation that has parameters takes the next elements of activation_alpha and activation_beta.
class ActivationReader {
 public:
  explicit ActivationReader(const Call& c)
      : alphas_(c.reals("activation_alpha")), betas_(c.reals("activation_beta")) {}

  Activation read(std::string name) {
    name = to_lower(name);
    if (name == "sigmoid") return [](Value x) { return sigmoid(x); };
    if (name == "tanh") return [](Value x) { return tanh(x); };
    if (name == "relu") return relu;
    if (name == "softsign") return softsign;
    if (name == "softplus") return softplus;
    if (name == "leakyrelu") return [a = next(alphas_, 0.01F)](Value x) { return leaky_relu(x, a); };
    if (name == "thresholdedrelu") return [a = next(alphas_, 1)](Value x) { return select(x > a, x, 0); };
    if (name == "elu") return [a = next(alphas_, 1)](Value x) { return elu(x, a); };
    if (name == "hardsigmoid")
      return [a = next(alphas_, 0.2F), b = next(betas_, 0.5)](Value x) { return clip(x * a + b, 0, 1); };
    if (name == "affine") return [a = next(alphas_), b = next(betas_)](Value x) { return x * a + b; };
    if (name == "scaledtanh")
      return [a = next(alphas_), b = next(betas_)](Value x) { return tanh(x * b) * a; };
    fail("the activation '{}' is not supported", name);
  }

 private:
  static double next(std::vector<double>& values, std::optional<double> fallback = {}) {
    require(!values.empty() || fallback, "an activation lacks its alpha or beta");
    if (values.empty()) return fallback.value_or(0);
    const double value = values.front();
    values.erase(values.begin());
    return value;
  }

  std::vector<double> alphas_, betas_;
};

// One direction of a layer.
struct Direction {
  int index;
  Dim units;
  Value recurrent_weights;  // [gates * units, units]
  Value recurrent_bias;     // [gates * units]
  std::vector<Activation> activations;
  double bound;

  // Gates lie side by side on an axis.
  Value gates(Value x, int first, int count = 1, int axis = -1) const {
    return slice(x, axis, units * first, units * count);
  }
  Value recurrent(Value state, int first, int count) const {
    return matmul(state, gates(recurrent_weights, first, count, 0), false, true);
  }
  Value activate(int which, Value x) const {
    return activations[which](std::isinf(bound) ? x : clip(x, -bound, bound));
  }
};

// A cell, and the part of the recurrent bias that can be added to the input's.
struct CellPlan {
  Cell cell;
  Value early_bias;
};

struct LayerKind {
  int gates, states;
  std::vector<std::string> activations;
  CellPlan (*plan)(const Call&, const Direction&);
};

CellPlan plan_rnn(const Call& /*call*/, const Direction& d) {
  return {
      [=](Value input, const Values& h) { return Values{d.activate(0, input + d.recurrent(h[0], 0, 1))}; },
      d.recurrent_bias};
}

// The gates are update, reset and candidate.
CellPlan plan_gru(const Call& c, const Direction& d) {
  const bool resets_late = c.integer("linear_before_reset", 0) != 0;
  const Cell cell = [=](Value input, const Values& states) {
    const Value h = states[0];
    const Value recurrent = d.recurrent(h, 0, resets_late ? 3 : 2);
    const Value update = d.activate(0, d.gates(input, 0) + d.gates(recurrent, 0));
    const Value reset = d.activate(0, d.gates(input, 1) + d.gates(recurrent, 1));
    const Value kept = resets_late ? reset * (d.gates(recurrent, 2) + d.gates(d.recurrent_bias, 2))
                                   : d.recurrent(reset * h, 2, 1);
    return Values{(1 - update) * d.activate(1, d.gates(input, 2) + kept) + update * h};
  };
  return {cell,
          resets_late ? pad_with_zeros(d.gates(d.recurrent_bias, 0, 2), 0, 0, d.units) : d.recurrent_bias};
}

// The gates are input, output, forget and candidate; the first three may have peepholes.
CellPlan plan_lstm(const Call& c, const Direction& d) {
  using enum LstmCell::Gate;
  static constexpr std::array kPlaces{0, 2, 3, 1};
  LstmCell lstm{[=](LstmCell::Gate gate, Value x) { return d.activate(gate == kCandidate ? 1 : 0, x); },
                d.activations[2]};
  if (c.flag("input_forget")) lstm.coupled = kForget;
  if (c.has(7)) {
    const Value peepholes = take(c[7], 0, d.index);
    require_equal(peepholes.dim(0), d.units * 3, "there must be three peepholes for each unit");
    for (const auto gate : {kInput, kForget, kOutput})
      lstm.peepholes[gate] = d.gates(peepholes, kPlaces[gate]);
  }
  const Cell cell = [=](Value input, const Values& states) {
    const Value sums = input + d.recurrent(states[0], 0, 4);
    return lstm.step([&](LstmCell::Gate gate) { return d.gates(sums, kPlaces[gate]); }, states[1]);
  };
  return {cell, d.recurrent_bias};
}

void require_shape(Value x, const Shape& shape, std::string_view name) {
  const std::string message = fmt::format("{} has the shape {}, not {}", name, x.shape(), shape);
  require(x.shape().size() == shape.size(), "{}", message);
  for (int axis = 0; axis < x.rank(); ++axis) require_equal(x.dim(axis), shape[axis], message);
}

// The inputs are X, W, R, B, sequence_lens and the initial states; the outputs Y and the final states.
class Layer {
 public:
  Layer(const Call& call, LayerKind kind)
      : c_(call),
        kind_(std::move(kind)),
        direction_(call.choice("direction", {"forward", "reverse", "bidirectional"})),
        count_(direction_ == "bidirectional" ? 2 : 1),
        batch_first_(call.flag("layout")),
        x_(batch_major(call[0])),
        units_(call.has_attribute("hidden_size") ? call.integer("hidden_size") : call[2].dim(2)),
        reader_(call) {
    const Dim width = units_ * kind_.gates;
    require_shape(c_[1], {count_, width, x_.dim(2)}, "W");
    require_shape(c_[2], {count_, width, units_}, "R");
    bias_ = c_.has(3) ? c_[3] : zeros({x_.dtype(), {count_, width * 2}});
    require_shape(bias_, {count_, width * 2}, "B");
    if (c_.has(4)) require_shape(c_[4], {x_.dim(0)}, "sequence_lens");
  }

  Values lower() {
    std::vector<Values> outputs(1 + kind_.states);
    for (int index = 0; index < count_; ++index) {
      const Recurred result = run(index);
      outputs[0].push_back(result.history);
      for (int i = 0; i < kind_.states; ++i) {
        outputs[1 + i].push_back(last_state(i, result.states[i]));
      }
    }
    Values stacked{c_.wants(0) ? move_axis(stack(outputs[0], 2), 0, batch_first_ ? 0 : 2) : Value{}};
    for (const Values& states : part(outputs, 1)) stacked.push_back(stack(states, batch_first_ ? 1 : 0));
    return stacked;
  }

 private:
  Value batch_major(Value x) const { return transpose(x, batch_first_ ? Axes{0, 1, 2} : Axes{1, 0, 2}); }

  Value initial_state(int which, int index) const {
    if (!c_.has(5 + which)) return zeros({x_.dtype(), {x_.dim(0), units_}});
    const Value states = batch_major(c_[5 + which]);
    require_shape(states, {x_.dim(0), count_, units_}, "an initial state, batch first,");
    return take(states, 1, index);
  }

  // As in ONNX Runtime, an empty sequence ends in zeros and not in its initial state.
  Value last_state(int which, Value state) const {
    if (c_.has(4)) return select(expand_dims(c_[4], 1) > 0, state, 0);
    if (!c_.has(5 + which) || x_.dim(1).least() > 0) return state;
    return select(size_scalar(x_.dim(1), DType::I64) > 0, state, 0);
  }

  Recurred run(int index) {
    const Values biases = split(take(bias_, 0, index), 0, Shape(2, units_ * kind_.gates));
    Direction direction{index, units_, take(c_[2], 0, index), biases[1], {}, c_.real("clip", INFINITY)};
    const std::vector<std::string> names = c_.texts("activations");
    const size_t each = kind_.activations.size();
    require(names.empty() || names.size() >= (index + 1) * each, "each direction needs {} activations", each);
    for (size_t i = 0; i < each; ++i)
      direction.activations.push_back(
          reader_.read(names.empty() ? kind_.activations[i] : names[index * each + i]));
    const CellPlan plan = kind_.plan(c_, direction);
    Recurrence recurrence{.inputs = x_,
                          .backwards = index == 1 || direction_ == "reverse",
                          .lengths = c_.optional(4),
                          .keeps_history = c_.wants(0)};
    for (int i = 0; i < kind_.states; ++i) recurrence.states.push_back(initial_state(i, index));
    const Value weights = take(c_[1], 0, index);
    const Value bias = biases[0] + plan.early_bias;
    // The hoist pass projects all steps at once, where that pays.
    return recur(recurrence, [&](Value input, const Values& states) {
      return plan.cell(matmul(input, weights, false, true) + bias, states);
    });
  }

  const Call& c_;
  LayerKind kind_;
  std::string direction_;
  int count_;
  bool batch_first_;
  Value x_, bias_;
  Dim units_;
  ActivationReader reader_;
};

Op layer(std::string_view name, const LayerKind& kind) {
  return {name, Takes::Floats, [=](const Call& c) { return Layer(c, kind).lower(); }};
}

}  // namespace

Ops recurrent_ops() {
  return {
      layer("RNN", {1, 1, {"Tanh"}, plan_rnn}),
      layer("GRU", {3, 1, {"Sigmoid", "Tanh"}, plan_gru}),
      layer("LSTM", {4, 2, {"Sigmoid", "Tanh", "Tanh"}, plan_lstm}),
  };
}

}  // namespace ingot::onnx
