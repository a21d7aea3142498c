#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace ingot {

// Something the user can fix with a flag, and that `ingot run` can take from the arrays it is given.
struct Need {
  enum class Kind {
    AxisSize,    // --dim
    InputShape,  // --feed
    InputValue,  // --const
  };
  Kind kind;
  std::string name;
  bool is_advised = true;  // Or else the flag would seldom help, or the message has advice of its own.

  bool operator==(const Need&) const = default;
};

// A fault in the user's model, data or options.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, std::vector<Need> needs = {})
      : std::runtime_error(message), needs_(std::move(needs)) {}

  const std::vector<Need>& needs() const { return needs_; }

 private:
  std::vector<Need> needs_;
};

// A check of a compiled model that has failed, as net_failed_check tells it.
struct Failure {
  std::string check;
  int64_t row = -1;

  std::string text() const { return row < 0 ? check : fmt::format("{}, in row {}", check, row); }
};

// A fault in Ingot.
class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::vformat(format, fmt::make_format_args(args...)));
}

template <class... Args>
void require(bool condition, fmt::format_string<Args...> format, Args&&... args) {
  if (!condition) throw Error(fmt::vformat(format, fmt::make_format_args(args...)));
}

// States an invariant of the compiler. Unlike assert, it holds in every build.
inline void expect(bool condition, const char* what) {
  if (!condition) throw InternalError(what);
}

}  // namespace ingot
