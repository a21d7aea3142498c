#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <string>

namespace ingot {

// A bar on standard error, if that is a terminal. It is wiped when this object goes.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() {
    if (!what_.empty()) std::fputs("\r\x1b[K", stderr);
  }

  void show(size_t done, size_t total, std::string_view what) {
    if (!isatty(STDERR_FILENO)) return;
    constexpr size_t kWidth = 30;
    const std::string bar(kWidth * done / std::max<size_t>(total, 1), '#');
    // A terminal may be slower than the work.
    const auto now = std::chrono::steady_clock::now();
    if (what == what_ && now < drawn_ + std::chrono::milliseconds(50)) return;
    what_ = what;
    drawn_ = now;
    fmt::print(stderr, "\r[{:<{}}] {}/{} {}\x1b[K", bar, kWidth, done, total, what);
  }

 private:
  std::string what_;
  std::chrono::steady_clock::time_point drawn_;
};

}  // namespace ingot
