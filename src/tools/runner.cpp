#include "tools/runner.h"

#include "ir/evaluator.h"
#include "tools/gpu_runner.h"

namespace ingot {

void take_true_shapes(const Compiled& compiled, const std::vector<Tensor>& inputs, const void* record,
                      std::vector<Tensor>& outputs) {
  const AxisSizes sizes = compiled.program.with_measured(bind_axes(compiled.graph, inputs), record);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Extents shape = extents_of(compiled.program.outputs[i].type.shape, sizes);
    outputs[i] = outputs[i].view(shape, dense_strides(shape), 0);
    if (outputs[i].dtype() == DType::String) outputs[i] = outputs[i].clone();
  }
}

Runner::Runner(const Compiled& compiled, uint64_t seed, int threads)
    : compiled_(compiled), object_(compiled.object), pool_(threads) {
  function(abi::kEnableAmx)();
  if (const auto& weights = compiled.program.weights_file) {
    const File file(std::filesystem::temp_directory_path(), O_TMPFILE | O_RDWR);
    weights->write(compiled.program.weights, file);
    const std::span<std::byte> bytes = weights_.emplace(file).bytes();
    expect(function(abi::kAttachWeights)(bytes.data(), bytes.size()) == abi::kDone,
           "an object takes its own weights");
  }
  function(abi::kInitState)(state_.reserve(function(abi::kStateBytes)()), seed);
  const auto find = [&](const auto& which) { return function(which); };
  if (compiled.cuda)
    gpu_ = std::make_unique<GpuRunner>(compiled, abi::CudaFunctions::from(find), state_.data());
}

Runner::~Runner() = default;

Runner::Call Runner::prepare(const std::vector<Tensor>& inputs) {
  const AxisSizes sizes = bind_axes(compiled_.graph, inputs);
  Call call;
  call.run_ = function(abi::kRun);
  call.run_parallel_ = function(abi::kRunParallel);
  call.pool_ = &pool_;
  call.dims_ = extents_of(compiled_.program.axes, sizes);
  for (const Tensor& input : inputs) call.inputs_.push_back(input.dense());
  for (const loops::Port& port : compiled_.program.outputs)
    call.outputs_.emplace_back(port.type.dtype, extents_of(upper_limits(port.type.shape), sizes));
  for (const Tensor& input : call.inputs_) call.sources_.push_back(input.data());
  for (Tensor& output : call.outputs_) call.targets_.push_back(output.data());
  call.state_ = state_.data();
  call.scratch_.reserve(function(abi::kScratchBytesParallel)(call.dims_.data(), pool_.threads()));
  return call;
}

Runner::Result Runner::run(const std::vector<Tensor>& inputs) {
  if (gpu_) {
    gpu_->prepare(inputs);
    gpu_->call();
    return gpu_->result(inputs);
  }
  Call call = prepare(inputs);
  Result result{call.outputs()};
  const int status = call();
  require(status != abi::kInvalidSizes, "the inputs' sizes are not valid for the model");
  require(status != abi::kUnsupportedCpu, "this CPU is below every level that --cpu names");
  if (status == abi::kDone) {
    take_true_shapes(compiled_, inputs, call.record(), result.outputs);
    return result;
  }
  // A string that was not written is no pointer.
  for (Tensor& output : result.outputs)
    output = output.dtype() == DType::String ? Tensor(DType::String, output.shape()) : output;
  Failure& failure = result.failure.emplace();
  failure.check = function(abi::kFailedCheck)(call.record(), &failure.row);
  return result;
}

std::span<int64_t> Runner::counters() const {
  return {function(abi::kCounters)(), 2 * compiled_.counted.size()};
}

}  // namespace ingot
