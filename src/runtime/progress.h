#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <string>

namespace ingot::runtime {

// A bar on standard error, if that is a terminal. It is wiped when this object goes.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() {
    if (is_drawn_) std::fputs("\r\x1b[K", stderr);
  }

  void show(size_t done, size_t total, std::string_view what) {
    if (!isatty(STDERR_FILENO)) return;
    constexpr size_t kWidth = 30;
    const std::string bar(kWidth * done / std::max<size_t>(total, 1), '#');
    fmt::print(stderr, "\r[{:<{}}] {}/{} {}\x1b[K", bar, kWidth, done, total, what);
    is_drawn_ = true;
  }

 private:
  bool is_drawn_ = false;
};

}  // namespace ingot::runtime
