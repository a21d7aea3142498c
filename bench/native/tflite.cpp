// TFLite's interpreter with XNNPACK, as TensorFlow's library exports it. The argument is a .tflite file.
#include <flatbuffers/flatbuffers.h>

#include <fstream>
#include <iterator>
#include <stdexcept>

#include "adapter.h"

// The wheel has no headers for TFLite. Of its classes we use only exported functions, and room enough.
struct TfLiteCustomAllocation {
  void* data;
  std::size_t bytes;
};

namespace tflite {

struct Model;
class Allocation;
class ErrorReporter;
class InterpreterOptions;
class OpResolver {};

ErrorReporter* DefaultErrorReporter();

namespace ops::builtin {
class BuiltinOpResolverWithXNNPACK : public OpResolver {
 public:
  explicit BuiltinOpResolverWithXNNPACK(bool unsigned_quantized);
  int64_t room[512];
};
}  // namespace ops::builtin

namespace impl {
class SignatureRunner {
 public:
  int SetCustomAllocationForInputTensor(const char* name, const TfLiteCustomAllocation& memory,
                                        int64_t flags);
  int SetCustomAllocationForOutputTensor(const char* name, const TfLiteCustomAllocation& memory,
                                         int64_t flags);
};

class Interpreter {
 public:
  ~Interpreter();
  SignatureRunner* GetSignatureRunner(const char* key);
  int AllocateTensors();
  int Invoke();
};

class InterpreterBuilder {
 public:
  InterpreterBuilder(const Model*, const OpResolver&, ErrorReporter*, const InterpreterOptions*,
                     const Allocation*);
  ~InterpreterBuilder();
  int operator()(std::unique_ptr<Interpreter>* interpreter, int threads);
  int64_t room[512];
};
}  // namespace impl

}  // namespace tflite

namespace {

void check(int status) {
  if (status != 0) throw std::runtime_error("TFLite returned status " + std::to_string(status));
}

class TfLite : public Runner {
 public:
  explicit TfLite(const Job& job) {
    std::ifstream file(job.arguments.at(0), std::ios::binary);
    model_.assign(std::istreambuf_iterator<char>(file), {});
    tflite::impl::InterpreterBuilder builder(flatbuffers::GetRoot<tflite::Model>(model_.data()), resolver_,
                                             tflite::DefaultErrorReporter(), nullptr, nullptr);
    check(builder(&interpreter_, job.threads));
    tflite::impl::SignatureRunner* signature = interpreter_->GetSignatureRunner(nullptr);
    if (!signature) throw std::runtime_error("TFLite cannot prepare the model");
    for (std::size_t i = 0; i < job.inputs.size(); ++i) {
      const std::string name = "i" + std::to_string(i);
      check(signature->SetCustomAllocationForInputTensor(name.c_str(), memory(job.inputs[i]), 0));
    }
    for (std::size_t i = 0; i < job.outputs.size(); ++i) {
      const std::string name = "o" + std::to_string(i);
      check(signature->SetCustomAllocationForOutputTensor(name.c_str(), memory(job.outputs[i]), 0));
    }
    check(interpreter_->AllocateTensors());
  }

  void run() override { check(interpreter_->Invoke()); }

 private:
  static TfLiteCustomAllocation memory(const Tensor& tensor) { return {tensor.data, tensor.bytes}; }

  std::string model_;
  tflite::ops::builtin::BuiltinOpResolverWithXNNPACK resolver_{true};
  std::unique_ptr<tflite::impl::Interpreter> interpreter_;
};

}  // namespace

void load(const Job& job, std::unique_ptr<Runner>& runner) { runner = std::make_unique<TfLite>(job); }
