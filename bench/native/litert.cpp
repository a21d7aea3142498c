// LiteRT's compiled-model interface, which by default runs XNNPACK. The argument is a .tflite file.
#include <stdexcept>

#include "adapter.h"

// The wheel has the library but no headers. Every handle is an opaque pointer, and 0 means success.
extern "C" {
int LiteRtCreateEnvironment(int option_count, const void* options, void** environment);
int LiteRtCreateModelFromFile(void* environment, const char* path, void** model);
int LiteRtCreateOptions(void** options);
int LiteRtSetOptionsHardwareAccelerators(void* options, int accelerators);
int LiteRtCreateOpaqueOptions(const char* identifier, void* payload, void (*free)(void*), void** opaque);
int LiteRtAddOpaqueOptions(void* options, void* opaque);
int LiteRtCreateCompiledModel(void* environment, void* model, void* options, void** compiled);
int LiteRtGetModelSignature(void* model, std::size_t index, void** signature);
int LiteRtGetSignatureInputTensorByIndex(void* signature, std::size_t index, void** tensor);
int LiteRtGetSignatureOutputTensorByIndex(void* signature, std::size_t index, void** tensor);
int LiteRtGetRankedTensorType(void* tensor, void* type);
int LiteRtCreateTensorBufferFromHostMemory(const void* type, void* data, std::size_t bytes,
                                           void (*free)(void*), void** buffer);
int LiteRtRunCompiledModel(void* compiled, std::size_t signature, std::size_t input_count, void** inputs,
                           std::size_t output_count, void** outputs);
}

namespace {

constexpr int kCpuAccelerator = 1;

// A LiteRtEnvOption. Without it, LiteRT also loads its GPU library, which would count against it.
struct OnlyCpuOption {
  int32_t auto_register_accelerators_tag = 24;
  alignas(8) int32_t integer_type = 2;
  int64_t value = kCpuAccelerator;
};

void check(int status) {
  if (status != 0) throw std::runtime_error("LiteRT returned status " + std::to_string(status));
}

template <class FindTensor>
std::vector<void*> bind(void* signature, FindTensor find_tensor, const std::vector<Tensor>& tensors) {
  std::vector<void*> buffers(tensors.size());
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    void* tensor = nullptr;
    int64_t type[32] = {};  // More than a LiteRtRankedTensorType needs.
    check(find_tensor(signature, i, &tensor));
    check(LiteRtGetRankedTensorType(tensor, type));
    check(LiteRtCreateTensorBufferFromHostMemory(type, tensors[i].data, tensors[i].bytes, nullptr,
                                                 &buffers[i]));
  }
  return buffers;
}

class LiteRt : public Runner {
 public:
  explicit LiteRt(const Job& job) : cpu_toml_("num_threads = " + std::to_string(job.threads) + "\n") {
    void *environment = nullptr, *model = nullptr, *options = nullptr, *cpu_options = nullptr,
         *signature = nullptr;
    const OnlyCpuOption only_cpu;
    check(LiteRtCreateEnvironment(1, &only_cpu, &environment));
    check(LiteRtCreateModelFromFile(environment, job.arguments.at(0).c_str(), &model));
    check(LiteRtCreateOptions(&options));
    check(LiteRtSetOptionsHardwareAccelerators(options, kCpuAccelerator));
    check(LiteRtCreateOpaqueOptions("cpu_options", cpu_toml_.data(), [](void*) {}, &cpu_options));
    check(LiteRtAddOpaqueOptions(options, cpu_options));
    check(LiteRtCreateCompiledModel(environment, model, options, &compiled_));
    check(LiteRtGetModelSignature(model, 0, &signature));
    inputs_ = bind(signature, LiteRtGetSignatureInputTensorByIndex, job.inputs);
    outputs_ = bind(signature, LiteRtGetSignatureOutputTensorByIndex, job.outputs);
  }

  void run() override {
    check(LiteRtRunCompiledModel(compiled_, 0, inputs_.size(), inputs_.data(), outputs_.size(),
                                 outputs_.data()));
  }

 private:
  std::string cpu_toml_;
  void* compiled_ = nullptr;
  std::vector<void*> inputs_, outputs_;
};

}  // namespace

void load(const Job& job, std::unique_ptr<Runner>& runner) { runner = std::make_unique<LiteRt>(job); }
