#pragma once

#include <optional>

#include "runtime/library.h"

namespace ingot::runtime {

// Tensors bound by name, and the memory for calls with them.
class Session {
 public:
  Session(std::shared_ptr<const Library> library, uint64_t seed);

  void reset(uint64_t seed) { library_->init_state(state_, seed); }
  void bind_input(std::string_view name, std::string_view dtype, std::span<const int64_t> shape,
                  const void* data);
  void bind_output(std::string_view name, std::string_view dtype, size_t elements, void* data);
  void output_shape(std::string_view name, int64_t* shape);
  // Returns the first check that failed, if one did.
  std::optional<Failure> run();

 private:
  struct Output {
    std::optional<size_t> room;  // In elements, if the caller has bound it.
    Memory spare;
  };

  void find_dims();
  void prepare();

  std::shared_ptr<const Library> library_;
  std::vector<std::optional<std::vector<int64_t>>> input_shapes_;
  std::vector<Output> outputs_;
  std::vector<const void*> sources_;
  std::vector<void*> targets_;
  std::vector<int64_t> dims_;
  Memory state_, scratch_;
  bool is_prepared_ = false;
};

}  // namespace ingot::runtime
