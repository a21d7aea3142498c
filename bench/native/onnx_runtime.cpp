// ONNX Runtime with every graph optimisation. The argument is an .onnx file.
#include <onnxruntime_cxx_api.h>

#include "adapter.h"

namespace {

Ort::SessionOptions with_threads(int threads) {
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(threads).SetInterOpNumThreads(1).SetGraphOptimizationLevel(ORT_ENABLE_ALL);
  return options;
}

Ort::Value wrap(const Tensor& tensor, const Ort::TypeInfo& type) {
  return Ort::Value::CreateTensor(Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault),
                                  tensor.data, tensor.bytes, tensor.shape.data(), tensor.shape.size(),
                                  type.GetTensorTypeAndShapeInfo().GetElementType());
}

class OnnxRuntime : public Runner {
 public:
  explicit OnnxRuntime(const Job& job)
      : session_(environment_, job.arguments.at(0).c_str(), with_threads(job.threads)) {
    const std::vector<std::string> inputs = session_.GetInputNames(), outputs = session_.GetOutputNames();
    for (std::size_t i = 0; i < inputs.size(); ++i)
      binding_.BindInput(inputs[i].c_str(), wrap(job.named(inputs[i]), session_.GetInputTypeInfo(i)));
    for (std::size_t i = 0; i < outputs.size(); ++i)
      binding_.BindOutput(outputs[i].c_str(), wrap(job.named(outputs[i]), session_.GetOutputTypeInfo(i)));
  }

  void run() override { session_.Run(run_options_, binding_); }

 private:
  Ort::Env environment_{ORT_LOGGING_LEVEL_ERROR};
  Ort::Session session_;
  Ort::IoBinding binding_{session_};
  Ort::RunOptions run_options_;
};

}  // namespace

void load(const Job& job, std::unique_ptr<Runner>& runner) { runner = std::make_unique<OnnxRuntime>(job); }
