#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "abi/device.h"
#include "abi/manifest.h"
#include "abi/memory.h"
#include "abi/thread_pool.h"
#include "support/error.h"
#include "support/mapped_file.h"

namespace ingot::runtime {

struct TensorInfo {
  std::string name, dtype;
  size_t element_bytes;
  std::vector<int64_t> shape;     // -1 for a run-time size.
  std::vector<std::string> axes;  // The names of those.
  std::vector<int> places;        // Of those in `dims`; otherwise -1.
  bool is_unused = false;
  std::vector<std::string> features;  // The names of a row's elements, if the model has them.

  size_t alignment() const { return std::min<size_t>(element_bytes, 8); }
  std::string shape_text() const;
};

using abi::Memory;

// A compiled model's shared library, loaded.
class Library {
 public:
  // What it was compiled from, if that can be done again.
  struct Source {
    std::filesystem::path model;
    std::vector<std::string> flags;
    std::map<std::string, int64_t> grown_bounds;
  };

  // If it has a file of weights, that lies beside it by default.
  explicit Library(File file, const std::filesystem::path& weights = {});

  std::optional<Source> source;

  const File& file() const { return file_; }
  const char* manifest() const { return manifest_text_; }
  const std::vector<TensorInfo>& inputs() const { return inputs_; }
  const std::vector<TensorInfo>& outputs() const { return outputs_; }
  size_t dim_count() const { return manifest_.dims.size(); }
  size_t state_bytes() const { return state_bytes_; }

  // These throw an Error that lists the names.
  size_t input_named(std::string_view name) const;
  size_t output_named(std::string_view name) const;

  // Checks an input's shape, and enters its run-time sizes in `dims`, where -1 stands for those not yet
  // known.
  void take_sizes(size_t input, std::span<const int64_t> shape, std::span<int64_t> dims) const;
  void output_shape(std::span<const int64_t> dims, size_t output, int64_t* shape) const;
  // Where that is only a bound, this is the true shape, from so many bytes at the start of a call's scratch.
  void result_shape(std::span<const int64_t> dims, const void* record, size_t output, int64_t* shape) const;
  size_t record_bytes() const { return manifest_.record_bytes; }
  bool has_weights_file() const { return weights_ != nullptr; }
  bool has_bounds() const { return !manifest_.bounds.empty(); }

  // Returns whether the model uses AMX from now on.
  bool enable_amx() const { return enable_amx_ != nullptr && enable_amx_() != 0; }

  void init_state(Memory& state, uint64_t seed) const { init_state_(state.reserve(state_bytes_), seed); }
  // Returns the first check that failed, if one did.
  std::optional<Failure> run(std::span<const int64_t> dims, const void* const* inputs, void* const* outputs,
                             void* state, Memory& scratch, abi::ThreadPool* pool = nullptr) const;
  bool takes_strides() const { return run_strided_ != nullptr; }
  // The same call with strides, on one thread. The tensors are the inputs and then the outputs.
  std::optional<Failure> run(std::span<const int64_t> dims, const ingot_strided* tensors, void* state,
                             Memory& scratch) const;

  // The model on a GPU, which is set up at the first request.
  std::shared_ptr<const abi::Device> device(int number) const;
  void enqueue(abi::DeviceCalls& calls, std::span<const int64_t> dims, const ingot_cuda_tensor* inputs,
               const ingot_cuda_tensor* outputs) const;

 private:
  template <class Call>
  std::optional<Failure> outcome_of(const Call& call, std::span<const int64_t> dims, void* state,
                                    Memory& scratch) const;
  [[noreturn]] void refuse_sizes(std::span<const int64_t> dims) const;

  File file_;
  std::shared_ptr<void> handle_;
  const char* manifest_text_;
  abi::Manifest manifest_;
  size_t state_bytes_;
  decltype(abi::kInitState)::Pointer init_state_;
  decltype(abi::kScratchBytes)::Pointer scratch_bytes_;
  decltype(abi::kOutputShape)::Pointer output_shape_;
  decltype(abi::kRun)::Pointer run_;
  // These are null in a library that an earlier Ingot compiled.
  decltype(abi::kEnableAmx)::Pointer enable_amx_;
  decltype(abi::kFailedCheck)::Pointer failed_check_;
  decltype(abi::kResultShape)::Pointer result_shape_;
  decltype(abi::kScratchBytesParallel)::Pointer scratch_bytes_parallel_;
  decltype(abi::kRunParallel)::Pointer run_parallel_;
  decltype(abi::kScratchBytesStrided)::Pointer scratch_bytes_strided_;
  decltype(abi::kRunStrided)::Pointer run_strided_;
  std::vector<TensorInfo> inputs_, outputs_;
  std::shared_ptr<const MappedFile> weights_;  // After handle_, so that it goes before the code does.
  std::optional<abi::CudaFunctions> cuda_;
  mutable std::mutex devices_mutex_;
  mutable std::map<int, std::shared_ptr<const abi::Device>> devices_;
};

}  // namespace ingot::runtime
