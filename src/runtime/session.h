#pragma once

#include <optional>

#include "runtime/library.h"

namespace ingot::runtime {

// Tensors bound by name, and the memory for calls with them.
class Session {
 public:
  // With a `device`, its tensors are on that GPU.
  Session(std::shared_ptr<const Library> library, uint64_t seed, std::optional<int> device = std::nullopt);

  void reset(uint64_t seed);
  void set_threads(int threads) { pool_ = abi::ThreadPool(threads); }
  void bind_input(std::string_view name, std::string_view dtype, std::span<const int64_t> shape,
                  const void* data);
  void bind_output(std::string_view name, std::string_view dtype, size_t elements, void* data);
  void set_strides(std::string_view name, bool is_output, int64_t row_stride, int64_t column_stride);
  void output_shape(std::string_view name, int64_t* shape);
  // Of the latest run.
  void result_shape(std::string_view name, int64_t* shape);
  // Returns the first check that failed, if one did.
  std::optional<Failure> run();

  // These throw an Error unless the session is on a GPU.
  abi::DeviceCalls& on_gpu();
  void enqueue();

 private:
  struct Output {
    std::optional<size_t> room;  // In elements, if the caller has bound it.
    void* data = nullptr;
    Memory spare;
    abi::DeviceMemory spare_on_gpu;
  };

  void find_dims();
  void prepare();
  void copy_from_spares();

  std::shared_ptr<const Library> library_;
  std::vector<std::optional<std::vector<int64_t>>> input_shapes_;
  std::vector<Output> outputs_;
  std::vector<const void*> sources_;
  std::vector<void*> targets_;
  std::vector<int64_t> dims_;
  Memory state_, scratch_;
  abi::ThreadPool pool_;
  std::optional<abi::DeviceCalls> gpu_;
  std::vector<ingot_strided> tensors_;  // The inputs and then the outputs.
  bool is_prepared_ = false, has_run_ = false;
};

}  // namespace ingot::runtime
