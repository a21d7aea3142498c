#include "training/jobs.h"

#include <mutex>
#include <thread>
#include <vector>

#include "support/progress.h"

namespace ingot::training {

void run_jobs(size_t count, unsigned at_a_time, std::string_view what,
              const std::function<void(size_t)>& job) {
  Progress progress;
  std::mutex mutex;
  size_t started = 0;
  size_t done = 0;
  std::exception_ptr failure;
  const auto work = [&] {
    for (std::unique_lock lock(mutex); started < count && !failure;) {
      progress.show(done, count, what);
      const size_t index = started++;
      lock.unlock();
      std::exception_ptr thrown;
      try {
        job(index);
      } catch (...) {
        thrown = std::current_exception();
      }
      lock.lock();
      if (!failure) failure = thrown;
      progress.show(++done, count, what);
    }
  };
  std::vector<std::jthread> workers;
  for (size_t i = 0; i < std::min<size_t>(at_a_time, count); ++i) workers.emplace_back(work);
  workers.clear();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace ingot::training
