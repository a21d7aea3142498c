#include "support/text_file.h"

#include <algorithm>
#include <fstream>
#include <sstream>

#include "support/error.h"

namespace ingot {

std::string file_head(const std::filesystem::path& path, size_t bytes) {
  std::ifstream file(path, std::ios::binary);
  require(file.is_open(), "cannot read {}", path.string());
  std::string head(bytes, '\0');
  file.read(head.data(), std::ssize(head));
  head.resize(file.gcount());
  return head;
}

bool looks_like_text(std::string_view head) {
  return std::ranges::none_of(head,
                              [](unsigned char c) { return c < ' ' && c != '\t' && c != '\n' && c != '\r'; });
}

std::string typed_text(const std::filesystem::path& path) {
  constexpr uintmax_t kLargest = 1 << 24;
  require(std::filesystem::file_size(path) <= kLargest, "{} is too large to be a config", path.string());
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  std::string text = contents.str();
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  return text;
}

}  // namespace ingot
