#pragma once

#include <functional>
#include <string_view>

namespace ingot::training {

// Does each job, some at a time, and shows the progress. The first exception ends the work.
void run_jobs(size_t count, unsigned at_a_time, std::string_view what,
              const std::function<void(size_t)>& job);

}  // namespace ingot::training
