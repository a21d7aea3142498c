// Recurrent ops on real numbers. Inputs are multiplied for all steps at once, and all gates share a product.
#include "import/tflite/op_table.h"
#include "import/tflite/ops/lstm.h"
#include "import/tflite/products.h"
#include "ops/maths.h"
#include "ops/movement.h"
#include "ops/normalization.h"

namespace ingot::tflite {
namespace {

// Weights [outputs, inputs], one below the other.
class StackedWeights {
 public:
  StackedWeights(const Call& c, const Indices& positions, bool asymmetric) : asymmetric_(asymmetric) {
    Values matrices;
    Values scales;
    for (const int position : positions) {
      const Value matrix = matrices.emplace_back(c[position]);
      require(matrix.rank() == 2 && matrix.type() == matrices[0].type(), "weights cannot be {}",
              matrix.type().text());
      if (is_float(matrix.dtype())) continue;
      const std::vector<float> scale = symmetric_scales(c.declared(position), matrix, 0);
      require(scale.size() == 1, "recurrent weights must have one scale");
      scales.push_back(broadcast_to(scale_vector(scale), {matrix.dim(0)}));
    }
    weights_ = concat(matrices, 0);
    if (!scales.empty()) scales_ = concat(scales, 0);
  }

  Value times(Value x) const {
    return scales_ ? hybrid_products(matrix_layer(), x, -1, asymmetric_, weights_, scales_)
                   : matrix_layer().multiply(x, weights_, {});
  }

 private:
  Value weights_, scales_;
  bool asymmetric_;
};

Value clipped(Value x, float bound) { return bound > 0 ? clip(x, -bound, bound) : x; }

// A variable tensor as a matrix of the given shape.
Value read_state(const Call& c, size_t position, const Dim& batch, const Dim& size) {
  require(c.declared(position).is_variable(), "input {} is not a variable tensor", position);
  require_equal(product(c[position].shape()), batch * size,
                fmt::format("its state of shape {} does not fit a batch of {}", c[position].shape(), batch));
  return reshape(c[position], {batch, size});
}

// Leaves the state in the variable tensors from `position` on.
Value keep_state(const Call& c, size_t position, const Recurred& result) {
  for (const Value state : result.states) {
    const Shape shape = c[position].shape();
    c.frame.write(c.op.inputs[position++], reshape(state, shape));
  }
  return result.history;
}

Value sequence_of(const Call& c) {
  require(c[0].rank() == 3, "a sequence cannot have the shape {}", c[0].shape());
  return c[0];
}

Value one_step_of(const Call& c) {
  require(c[0].rank() == 2, "a step cannot have the shape {}", c[0].shape());
  return expand_dims(c[0], 0);
}

Recurred run_real_lstm(const Call& c, const Lstm& lstm, Value x, bool backwards) {
  require(x.dtype() == DType::F32, "this op is not supported on {}", x.dtype());
  using enum LstmCell::Gate;
  const int first_gate = lstm.first_gate(c);
  const Dim cells = lstm.cells(c);
  const bool normalizes = lstm.may_normalize && c.has(lstm.norm(kForget));
  const Values biases = lstm.biases(c);
  Value projected = StackedWeights(c, lstm.input_weights(c), lstm.asymmetric).times(x);
  if (!normalizes) projected = projected + concat(biases, 0);
  const StackedWeights recurrent(c, lstm.recurrent_weights(c), lstm.asymmetric);

  LstmCell gates{.activate_memory = [&](Value memory) { return activate_cell(memory, lstm.activation); },
                 .memory_bound = lstm.cell_clip};
  gates.activate = [&](Lstm::Gate gate, Value total) {
    if (normalizes) total = standardize(total, {1}, 1e-8) * c[lstm.norm(gate)] + biases[gate - first_gate];
    return gate == kCandidate ? activate_cell(total, lstm.activation) : sigmoid(total);
  };
  if (first_gate != kInput) gates.coupled = kInput;
  for (const Lstm::Gate gate : {kInput, kForget, kOutput}) {
    const int peephole = lstm.peephole(gate);
    if (gate >= first_gate && c.has(lstm.peephole(kOutput)))
      gates.peepholes[gate] = dequantized(c[peephole], c.declared(peephole));
  }

  const auto step = [&](Value from_x, const Values& state) {
    const Values sums = split(from_x + recurrent.times(state[0]), 1, Shape(biases.size(), cells));
    Values next = gates.step([&](Lstm::Gate gate) { return sums[gate - first_gate]; }, state[1]);
    if (!c.has(lstm.projection())) return next;
    Value output = StackedWeights(c, {lstm.projection()}, lstm.asymmetric).times(next[0]);
    if (c.has(lstm.projection_bias())) output = output + c[lstm.projection_bias()];
    return Values{clipped(output, lstm.projection_clip), next[1]};
  };
  return recur({projected, lstm.start(c, x.dim(0)), backwards}, step);
}

Value run_lstm(const Call& c, const Lstm& lstm, Value x, int time_axis, bool backwards = false) {
  x = move_axis(x, time_axis, 1);
  const bool is_integer =
      x.dtype() == DType::I8 && c.op.code == schema::Builtin::UNIDIRECTIONAL_SEQUENCE_LSTM;
  const Recurred result = is_integer ? run_integer_lstm(c, lstm, x) : run_real_lstm(c, lstm, x, backwards);
  return move_axis(keep_state(c, lstm.state, result), 1, time_axis);
}

template <class Options>
Lstm lstm_with(const Options& o) {
  return {o.activation(), o.cell_clip(), o.projection_clip(), o.asymmetric_inputs()};
}

Value lstm_step(const Call& c) {
  const auto& options = c.options<schema::LSTMOptions>();
  require(options.kernel_type() == 0, "only the full kernel is supported, not kernel {}",
          options.kernel_type());
  return squeeze(run_lstm(c, lstm_with(options), one_step_of(c), 0), 0);
}

Value lstm_sequence(const Call& c) {
  const auto& options = c.options<schema::UnidirectionalSequenceLSTMOptions>();
  require(!options.diagonal_recurrence(), "diagonal recurrent weights are not supported");
  return run_lstm(c, lstm_with(options), sequence_of(c), options.time_major() ? 0 : 1);
}

Values both_directions(Value forward, Value backward, bool merged) {
  return merged ? Values{concat({forward, backward}, 2)} : Values{forward, backward};
}

Values lstm_both_ways(const Call& c) {
  require(!c.has(39), "an auxiliary input is not supported");
  require(c.op.source->options() != nullptr, "it has no options");
  const auto& options = c.options<schema::BidirectionalSequenceLSTMOptions>();
  const auto direction = [&](int first, int state, bool backwards) {
    Lstm lstm = lstm_with(options);
    lstm.first = first;
    lstm.state = state;
    lstm.may_normalize = false;
    return run_lstm(c, lstm, sequence_of(c), options.time_major() ? 0 : 1, backwards);
  };
  const Value forward = direction(1, 35, false);
  return both_directions(forward, direction(18, 37, true), options.merge_outputs());
}

// From `first` on, the inputs are the input weights, the recurrent weights, the bias and the state.
template <class Options>
Value run_rnn(const Call& c, Value x, int time_axis, int first = 1, bool backwards = false) {
  const auto& options = c.options<Options>();
  const Value projected =
      StackedWeights(c, {first}, options.asymmetric_inputs()).times(move_axis(x, time_axis, 1)) +
      c[first + 2];
  const StackedWeights recurrent(c, {first + 1}, options.asymmetric_inputs());
  const Value start = read_state(c, first + 3, projected.dim(0), projected.dim(2));
  const Recurred result = recur({projected, {start}, backwards}, [&](Value from_x, const Values& state) {
    return Values{activate_cell(from_x + recurrent.times(state[0]), options.activation())};
  });
  return move_axis(keep_state(c, first + 3, result), 1, time_axis);
}

Value rnn_sequence(const Call& c) {
  using Options = schema::SequenceRNNOptions;
  return run_rnn<Options>(c, sequence_of(c), c.options<Options>().time_major() ? 0 : 1);
}

Values rnn_both_ways(const Call& c) {
  using Options = schema::BidirectionalSequenceRNNOptions;
  require(!c.has(9), "an auxiliary input is not supported");
  const int time_axis = c.options<Options>().time_major() ? 0 : 1;
  // LiteRT's kernel for this variant runs the whole sequence once for each step.
  require(time_axis == 1 || is_float(c[1].dtype()),
          "int8 weights are not supported on a time-major sequence");
  const Value forward = run_rnn<Options>(c, sequence_of(c), time_axis);
  return both_directions(forward, run_rnn<Options>(c, sequence_of(c), time_axis, 5, true),
                         c.options<Options>().merge_outputs());
}

// Each filter remembers its last results and weighs them over time. A unit adds up `rank` filters.
Value filter_features(const Call& c) {
  const auto& options = c.options<schema::SVDFOptions>();
  const Value features =
      StackedWeights(c, {1}, options.asymmetric_inputs()).times(squeeze(one_step_of(c), 0));
  const Value over_time = dequantized(c[2], c.declared(2));
  require(over_time.rank() == 2 && options.rank() > 0, "the rank or the weights over time are invalid");
  const Value past =
      split_axis(read_state(c, 4, features.dim(0), product(over_time.shape())), 1, over_time.shape());
  require_at_most(1, past.dim(2), "the memory is empty");
  const Value memory = concat({slice(past, 2, 1, past.dim(2) - 1), expand_dims(features, 2)}, 2);
  const Shape filters{floor_div(features.dim(1), options.rank()), options.rank()};
  Value units = sum(split_axis(memory * over_time, 1, filters), {2, 3});
  if (c.has(3)) units = units + c[3];
  return keep_state(c, 4, {{memory}, activate_cell(units, options.activation())});
}

}  // namespace

Values Lstm::biases(const Call& c) const {
  Values all;
  for (int gate = first_gate(c); gate <= kOutput; ++gate)
    all.push_back(reshape(c[first + 11 + gate], {cells(c)}));
  return all;
}

Values Lstm::start(const Call& c, const Dim& batch) const {
  return {read_state(c, state, batch, c[recurrent_weights(c).back()].dim(1)),
          read_state(c, state + 1, batch, cells(c))};
}

Ops recurrent_ops() {
  using enum Handling;
  return {
      {"BIDIRECTIONAL_SEQUENCE_LSTM", lstm_both_ways, Quantized},
      {"BIDIRECTIONAL_SEQUENCE_RNN", rnn_both_ways, Quantized},
      {"LSTM", lstm_step, Quantized},
      {"RNN", [](const Call& c) { return squeeze(run_rnn<schema::RNNOptions>(c, one_step_of(c), 0), 0); },
       Quantized},
      {"SVDF", filter_features, Quantized},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", lstm_sequence, Quantized},
      {"UNIDIRECTIONAL_SEQUENCE_RNN", rnn_sequence, Quantized},
  };
}

}  // namespace ingot::tflite
