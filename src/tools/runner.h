#pragma once

#include <span>

#include "abi/memory.h"
#include "abi/thread_pool.h"
#include "driver/compile.h"
#include "emit/loaded_object.h"
#include "support/mapped_file.h"

namespace ingot {

class GpuRunner;

// Cuts outputs that were allocated by their bounds to what the record of their call says, and copies their
// strings.
void take_true_shapes(const Compiled& compiled, const std::vector<Tensor>& inputs, const void* record,
                      std::vector<Tensor>& outputs);

// Compiled code, loaded into this process and called through its C interface. If it has code for a GPU, run()
// uses that.
class Runner {
 public:
  // All the memory of one call, so that it can be repeated with no overhead.
  class Call {
   public:
    int operator()() {
      return pool_->run(run_, run_parallel_, dims_.data(), sources_.data(), targets_.data(), state_,
                        scratch_.data());
    }
    const std::vector<Tensor>& outputs() const { return outputs_; }
    const void* record() const { return scratch_.data(); }

   private:
    friend class Runner;
    decltype(abi::kRun)::Pointer run_ = nullptr;
    decltype(abi::kRunParallel)::Pointer run_parallel_ = nullptr;
    abi::ThreadPool* pool_ = nullptr;
    Extents dims_;
    std::vector<Tensor> inputs_, outputs_;
    std::vector<const void*> sources_;
    std::vector<void*> targets_;
    void* state_ = nullptr;
    abi::Memory scratch_;
  };

  struct Result {
    std::vector<Tensor> outputs;
    std::optional<Failure> failure;
  };

  // `compiled` must outlive the Runner.
  explicit Runner(const Compiled& compiled, uint64_t seed = 0, int threads = 1);
  ~Runner();
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  GpuRunner* gpu() const { return gpu_.get(); }

  // These throw an Error if an input has the wrong type or shape.
  Call prepare(const std::vector<Tensor>& inputs);
  Result run(const std::vector<Tensor>& inputs);

  // With CompileOptions::profile: the cycles and the calls of each counted step.
  std::span<int64_t> counters() const;

 private:
  template <class Signature>
  Signature* function(const abi::Function<Signature>& which) const {
    return object_.function<Signature>(which.symbol(compiled_.name));
  }

  const Compiled& compiled_;
  LoadedObject object_;
  std::optional<MappedFile> weights_;
  abi::Memory state_;
  abi::ThreadPool pool_;
  std::unique_ptr<GpuRunner> gpu_;
};

}  // namespace ingot
