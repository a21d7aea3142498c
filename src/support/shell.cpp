#include "support/shell.h"

#include <algorithm>

namespace ingot {

std::string quoted_for_shell(const std::string& text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) ||
           std::string_view("@%+=:,./-_").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return text;
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? R"('"'"')" : std::string(1, c);
  return quoted + "'";
}

}  // namespace ingot
