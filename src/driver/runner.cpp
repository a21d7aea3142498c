#include "driver/runner.h"

#include <thread>

#include "ir/evaluator.h"
#include "plan/rows.h"

namespace ingot {
namespace {

bool can_split(const plan::Program& program) {
  if (!program.tiling || program.tiling->positional || !program.once.steps.empty()) return false;
  const Dim& batch = program.tiling->axis;
  return std::ranges::all_of(joined(program.inputs, program.outputs), [&](const plan::Port& port) {
    return !plan::row_axis(port.type.shape, batch) || port.type.shape[0] == batch;
  });
}

}  // namespace

Runner::Runner(const Compiled& compiled, uint64_t seed) : compiled_(compiled), object_(compiled.code.object) {
  state_.resize(object_.function<size_t()>(compiled.name + "_state_bytes")() / sizeof(Line));
  object_.function<void(void*, uint64_t)>(compiled.name + "_init_state")(state_.data(), seed);
}

Runner::Call Runner::bind(const AxisSizes& sizes, std::vector<Tensor> inputs, std::vector<Tensor> outputs) {
  Call call;
  call.run_ = object_.function<std::remove_pointer_t<decltype(call.run_)>>(compiled_.name + "_run");
  call.dims_ = extents_of(compiled_.program.axes, sizes);
  call.inputs_ = std::move(inputs);
  call.outputs_ = std::move(outputs);
  for (const Tensor& input : call.inputs_) call.sources_.push_back(input.data());
  for (Tensor& output : call.outputs_) call.targets_.push_back(output.data());
  call.state_ = state_.data();
  call.scratch_.resize(
      object_.function<size_t(const int64_t*)>(compiled_.name + "_scratch_bytes")(call.dims_.data()) /
          sizeof(Line) +
      1);
  return call;
}

Runner::Call Runner::prepare(const std::vector<Tensor>& inputs) {
  const AxisSizes sizes = bind_axes(compiled_.graph, inputs);
  std::vector<Tensor> dense;
  dense.reserve(inputs.size());
  for (const Tensor& input : inputs) dense.push_back(input.dense());
  std::vector<Tensor> outputs;
  for (const plan::Port& port : compiled_.program.outputs)
    outputs.emplace_back(port.type.dtype, extents_of(port.type.shape, sizes));
  return bind(sizes, std::move(dense), std::move(outputs));
}

std::vector<Runner::Call> Runner::split(const Call& whole, int parts) {
  const plan::Program& program = compiled_.program;
  const plan::Tiling& tiling = program.tiling.value();
  AxisSizes sizes = bind_axes(compiled_.graph, whole.inputs_);
  int64_t& rows = sizes[tiling.axis.text()];
  const int64_t batch = rows;
  // Whole tiles, so that each row takes the path that it would on one thread.
  const int64_t share = ceil_div(batch, parts * tiling.rows).value() * tiling.rows;
  std::vector<Call> calls;
  for (int64_t first = 0; first < batch; first += share) {
    rows = std::min(share, batch - first);
    const auto rows_of = [&](std::vector<Tensor> tensors, const std::vector<plan::Port>& ports) {
      for (size_t i = 0; i < ports.size(); ++i) {
        if (!plan::row_axis(ports[i].type.shape, tiling.axis)) continue;
        tensors[i] = tensors[i].view(extents_of(ports[i].type.shape, sizes), tensors[i].strides(),
                                     first * tensors[i].strides()[0]);
      }
      return tensors;
    };
    calls.push_back(
        bind(sizes, rows_of(whole.inputs_, program.inputs), rows_of(whole.outputs_, program.outputs)));
  }
  return calls;
}

Runner::Result Runner::run(const std::vector<Tensor>& inputs, int threads) {
  Call whole = prepare(inputs);
  int status = 0;
  if (threads > 1 && can_split(compiled_.program)) {
    std::vector<Call> calls = split(whole, threads);
    std::vector<int> statuses(calls.size());
    std::vector<std::jthread> workers;
    for (size_t i = 0; i < calls.size(); ++i) workers.emplace_back([&, i] { statuses[i] = calls[i](); });
    workers.clear();
    for (const int own : statuses) status = std::max(status, own);
  } else {
    status = whole();
  }
  require(status != 2, "the inputs' sizes are not valid for the model");
  require(status != 3, "this CPU is below every level that --cpu names");
  return {whole.outputs(), status == 1};
}

std::span<int64_t> Runner::counters() const {
  return {object_.function<int64_t*()>(compiled_.name + "_counters")(), 2 * compiled_.code.counted.size()};
}

}  // namespace ingot
