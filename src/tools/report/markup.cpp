#include "tools/report/markup.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace ingot::report {
namespace {

// Valid UTF-8, with control characters spelt out.
std::string legible(const std::string& text) {
  using nlohmann::json;
  std::string shown;
  for (const char c :
       json::parse(json(text).dump(0, ' ', false, json::error_handler_t::replace)).get<std::string>()) {
    const auto byte = static_cast<unsigned char>(c);
    shown += c == '\n'                    ? "\\n"
             : byte < ' ' || byte == 0x7F ? fmt::format("\\x{:02x}", byte)
                                          : std::string(1, c);
  }
  return shown;
}

}  // namespace

std::string escaped(const std::string& text) {
  constexpr std::string_view kSpecial = "&<>\"'\\";
  std::string safe;
  for (const char c : legible(text))
    safe += kSpecial.find(c) == std::string_view::npos ? std::string(1, c) : fmt::format("&#{};", int{c});
  return safe;
}

std::string in_bytes(int64_t bytes) {
  const auto size = static_cast<double>(bytes);
  if (size < 1e3) return fmt::format("{} B", bytes);
  return size < 1e6 ? fmt::format("{:.1f} kB", size / 1e3) : fmt::format("{:.2f} MB", size / 1e6);
}

std::string in_time(double microseconds) {
  if (microseconds < 1) return fmt::format("{:.0f} ns", microseconds * 1e3);
  return microseconds < 1e3 ? fmt::format("{:.2f} µs", microseconds)
                            : fmt::format("{:.2f} ms", microseconds / 1e3);
}

}  // namespace ingot::report
