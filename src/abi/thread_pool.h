#pragma once

#include <memory>

#include "abi/interface.h"

namespace ingot::abi {

// The executor of the commands, the loader and Python, for one caller at a time. That caller is one of the
// threads. The others start at the first need, and again after a fork.
class ThreadPool {
 public:
  static constexpr int kMostThreads = 1024;

  // Throws an Error unless `threads` is in [1, kMostThreads].
  explicit ThreadPool(int64_t threads = 1);
  ~ThreadPool();
  ThreadPool(ThreadPool&&) noexcept;
  ThreadPool& operator=(ThreadPool&&) noexcept;
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  size_t threads() const { return threads_; }
  // Calls net_run_parallel, or net_run if there is one thread.
  int run(decltype(kRun)::Pointer alone, decltype(kRunParallel)::Pointer parallel, const int64_t* dims,
          const void* const* inputs, void* const* outputs, void* state, void* scratch) {
    if (threads_ == 1) return alone(dims, inputs, outputs, state, scratch);
    has_checked_crew_ = false;
    return parallel(dims, inputs, outputs, state, scratch, threads_, execute, this);
  }

 private:
  static void execute(void* context, size_t count, Task task, void* job);

  class Crew;
  struct Disband {
    void operator()(Crew* crew) const;
  };

  size_t threads_;
  bool has_checked_crew_ = false;  // In this call.
  std::unique_ptr<Crew, Disband> crew_;
};

}  // namespace ingot::abi
