// Arguments: libnet.so, then the size of each run-time axis. The tensors come in the order of net.json.
// Several threads need -fopenmp.
#include <dlfcn.h>

#include <cstdlib>
#include <stdexcept>

#include "adapter.h"

namespace {

using Memory = std::unique_ptr<void, decltype(&std::free)>;

Memory allocate(std::size_t bytes) { return {std::aligned_alloc(64, bytes / 64 * 64 + 64), std::free}; }

void with_openmp([[maybe_unused]] void* threads, std::size_t count, void (*task)(void*, std::size_t),
                 void* job) {
#pragma omp parallel for num_threads(*static_cast<std::size_t*>(threads))
  for (std::size_t i = 0; i < count; ++i) task(job, i);
}

class Ingot : public Runner {
 public:
  explicit Ingot(const Job& job)
      : library_(dlopen(job.arguments.at(0).c_str(), RTLD_NOW)), threads_(job.threads) {
    if (!library_) throw std::runtime_error(dlerror());
    for (std::size_t i = 1; i < job.arguments.size(); ++i) dims_.push_back(std::stoll(job.arguments[i]));
    for (const Tensor& input : job.inputs) inputs_.push_back(input.data);
    for (const Tensor& output : job.outputs) outputs_.push_back(output.data);
    if (const auto enable_amx = find<int()>("net_enable_amx")) enable_amx();
    run_ = find<Run>("net_run");
    if (threads_ > 1) {
      run_parallel_ = find<RunParallel>("net_run_parallel");
      if (!run_parallel_) throw std::runtime_error("the library lacks net_run_parallel");
    }
    state_ = allocate(find<std::size_t()>("net_state_bytes")());
    find<void(void*, uint64_t)>("net_init_state")(state_.get(), 0);
    reserve_scratch();
  }

  void run() override {
    const int status =
        run_parallel_ ? run_parallel_(dims_.data(), inputs_.data(), outputs_.data(), state_.get(),
                                      scratch_.get(), threads_, with_openmp, &threads_)
                      : run_(dims_.data(), inputs_.data(), outputs_.data(), state_.get(), scratch_.get());
    if (status != 0) throw std::runtime_error("net_run failed");
  }

  void use_rows(int64_t rows) override {
    dims_.at(0) = rows;
    reserve_scratch();
  }

 private:
  using Run = int(const int64_t*, const void* const*, void* const*, void*, void*);
  using RunParallel = int(const int64_t*, const void* const*, void* const*, void*, void*, std::size_t,
                          decltype(&with_openmp), void*);

  template <class Function>
  Function* find(const char* name) {
    return reinterpret_cast<Function*>(dlsym(library_, name));
  }

  void reserve_scratch() {
    const std::size_t bytes =
        run_parallel_ ? find<std::size_t(const int64_t*, std::size_t)>("net_scratch_bytes_parallel")(
                            dims_.data(), threads_)
                      : find<std::size_t(const int64_t*)>("net_scratch_bytes")(dims_.data());
    if (scratch_ && bytes <= scratch_bytes_) return;
    scratch_ = allocate(bytes);
    scratch_bytes_ = bytes;
  }

  void* library_;
  std::size_t threads_;
  Run* run_ = nullptr;
  RunParallel* run_parallel_ = nullptr;
  std::vector<int64_t> dims_;
  std::vector<void*> inputs_, outputs_;
  Memory state_{nullptr, std::free}, scratch_{nullptr, std::free};
  std::size_t scratch_bytes_ = 0;
};

}  // namespace

void load(const Job& job, std::unique_ptr<Runner>& runner) { runner = std::make_unique<Ingot>(job); }
