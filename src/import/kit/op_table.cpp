#include "import/kit/op_table.h"

#include "support/text.h"

namespace ingot {
namespace {

std::vector<std::string> words_of(const std::string& text) {
  std::vector<std::string> words = split(text, ' ');
  std::erase(words, "");
  return words;
}

}  // namespace

std::map<std::string, std::vector<std::string>> declared_ops(std::string_view declaration) {
  std::map<std::string, std::vector<std::string>> ops;
  for (const std::string& group : split(std::string(declaration), ';')) {
    const std::vector<std::string> sides = split(group + ": ", ':');
    for (const std::string& name : words_of(sides[0])) ops[name] = words_of(sides[1]);
  }
  return ops;
}

}  // namespace ingot
