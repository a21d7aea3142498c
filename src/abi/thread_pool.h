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
  // Calls net_run_parallel.
  int run(decltype(kRunParallel)::Pointer function, const int64_t* dims, const void* const* inputs,
          void* const* outputs, void* state, void* scratch);

 private:
  class Crew;
  struct Disband {
    void operator()(Crew* crew) const;
  };

  size_t threads_;
  bool has_checked_crew_ = false;  // In this call.
  std::unique_ptr<Crew, Disband> crew_;
};

}  // namespace ingot::abi
