#include "compat/text.h"

#include <CLI/CLI.hpp>
#include <ranges>

namespace ingot::compat {

Words split_at(std::string_view text, std::string_view separator) {
  Words pieces;
  for (const auto piece : std::views::split(text, separator))
    pieces.push_back(CLI::detail::trim_copy({piece.begin(), piece.end()}));
  return pieces;
}

std::string to_upper(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::toupper(c); });
  return text;
}

std::string with_underscores(const std::string& text) {
  std::string plain;
  for (const char c : text) {
    const bool stays = std::isalnum(static_cast<unsigned char>(c));
    if (stays || !plain.ends_with('_')) plain += stays ? c : '_';
  }
  return plain;
}

std::string expand_variables(const std::string& path) {
  const auto is_in_name = [](unsigned char c) { return std::isalnum(c) || c == '_'; };
  std::string text = path == "~" || path.starts_with("~/") ? "${HOME}" + path.substr(1) : path;
  for (size_t at = 0; (at = text.find('$', at)) != std::string::npos; ++at) {
    const bool braced = text[at + 1] == '{';
    const auto first = text.begin() + static_cast<ptrdiff_t>(at) + 1 + braced;
    const auto end = std::find_if_not(first, text.end(), is_in_name);
    const char* value = std::getenv(std::string(first, end).c_str());
    if (!value || (braced && (end == text.end() || *end != '}'))) continue;
    text.replace(first - 1 - braced, end + braced, value);
    at += std::strlen(value) - 1;
  }
  return text;
}

std::string escaped_for_xml(std::string text) {
  for (const auto& [plain, entity] :
       {std::pair{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"\n", "&#10;"}})
    text = replace_all(std::move(text), plain, entity);
  return text;
}

}  // namespace ingot::compat
