// OpenVINO's CPU plugin. The argument is a model in OpenVINO's own format.
#include <openvino/runtime/core.hpp>

#include "adapter.h"

namespace {

class OpenVino : public Runner {
 public:
  explicit OpenVino(const Job& job) {
    // Left to itself, OpenVINO computes in bfloat16 where the CPU has it, and takes fewer threads than it is
    // given where they share cores.
    const ov::AnyMap options{
        ov::hint::inference_precision(ov::element::f32), ov::inference_num_threads(job.threads),
        ov::hint::performance_mode(ov::hint::PerformanceMode::LATENCY),
        ov::hint::enable_cpu_pinning(job.threads > 1), ov::hint::enable_hyper_threading(job.threads > 1)};
    ov::CompiledModel model = core_.compile_model(job.arguments.at(0), "CPU", options);
    request_ = model.create_infer_request();
    for (const auto& ports : {model.inputs(), model.outputs()}) {
      for (const auto& port : ports) {
        const Tensor& tensor = job.named(port.get_any_name());
        const ov::Shape shape(tensor.shape.begin(), tensor.shape.end());
        request_.set_tensor(port, ov::Tensor(port.get_element_type(), shape, tensor.data));
      }
    }
  }

  void run() override { request_.infer(); }

 private:
  ov::Core core_;
  ov::InferRequest request_;
};

}  // namespace

void load(const Job& job, std::unique_ptr<Runner>& runner) { runner = std::make_unique<OpenVino>(job); }
