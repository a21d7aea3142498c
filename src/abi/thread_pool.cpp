#include "abi/thread_pool.h"

#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <chrono>
#include <thread>
#include <vector>

#include "support/blocked_signals.h"
#include "support/error.h"

namespace ingot::abi {
namespace {

// Longer than the steps that one thread does alone, since waking takes tens of microseconds.
constexpr std::chrono::microseconds kAwake{500};

// False if that takes longer than kAwake. It yields, as there may be more threads than cores.
template <class Condition>
bool spin_until(const Condition& holds) {
  constexpr int kLooksBetweenYields = 4000;
  const auto start = std::chrono::steady_clock::now();
  do {
    for (int look = 0; look < kLooksBetweenYields; ++look) {
      if (holds()) return true;
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() - start < kAwake);
  return false;
}

}  // namespace

class ThreadPool::Crew {
 public:
  explicit Crew(size_t helpers) {
    const BlockedSignals blocked;  // The program's handlers should run on its own threads.
    try {
      while (helpers_.size() < helpers) helpers_.emplace_back([this] { serve(); });
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads do the same work.
    }
  }
  ~Crew() {
    untaken_ = kDismissed;
    untaken_.notify_all();
  }
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;

  bool is_of_this_process() const { return process_ == getpid(); }

  void execute(size_t count, Task task, void* job) {
    count_ = static_cast<int>(count);
    task_ = task;
    job_ = job;
    std::fegetenv(&mode_);
    unfinished_ = count_;
    untaken_ = count_;
    untaken_.notify_all();
    take_tasks(false);
    if (spin_until([&] { return unfinished_ == 0; })) return;
    for (int left = unfinished_; left > 0; left = unfinished_) unfinished_.wait(left);
  }

 private:
  static constexpr int kDismissed = -1;

  void take_tasks(bool is_helper) {
    for (int left = untaken_; left > 0; left = untaken_) {
      if (!untaken_.compare_exchange_weak(left, left - 1)) continue;
      if (is_helper) std::fesetenv(&mode_);  // Flushing subnormals changes the bits.
      task_(job_, count_ - left);
      if (--unfinished_ == 0) unfinished_.notify_one();
    }
  }

  void serve() {
    while (untaken_ != kDismissed) {
      if (!spin_until([&] { return untaken_ != 0; })) untaken_.wait(0);
      take_tasks(true);
    }
  }

  pid_t process_ = getpid();
  int count_ = 0;
  Task task_ = nullptr;
  void* job_ = nullptr;
  std::fenv_t mode_{};
  std::atomic<int> untaken_ = 0, unfinished_ = 0;
  std::vector<std::jthread> helpers_;  // Last, so that they end first.
};

// The child of a fork has none of the threads, and could not join them.
void ThreadPool::Disband::operator()(Crew* crew) const {
  if (crew->is_of_this_process()) delete crew;
}

ThreadPool::ThreadPool(int64_t threads) : threads_(threads) {
  require(threads >= 1 && threads <= kMostThreads, "the number of threads is {}, but must be from 1 to {}",
          threads, kMostThreads);
}

ThreadPool::~ThreadPool() = default;
ThreadPool::ThreadPool(ThreadPool&&) noexcept = default;
ThreadPool& ThreadPool::operator=(ThreadPool&&) noexcept = default;

void ThreadPool::execute(void* context, size_t count, Task task, void* job) {
  ThreadPool& pool = *static_cast<ThreadPool*>(context);
  if (!std::exchange(pool.has_checked_crew_, true) && !(pool.crew_ && pool.crew_->is_of_this_process()))
    pool.crew_.reset(new Crew(pool.threads_ - 1));
  pool.crew_->execute(count, task, job);
}

}  // namespace ingot::abi
