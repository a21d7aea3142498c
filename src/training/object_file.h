#pragma once

#include <unordered_set>

#include "mlgo/plugins/advice.h"

namespace ingot::training {

using mlgo::Name;

// What is loaded from a file.
struct Bytes {
  int64_t code = 0, unwind = 0, data = 0;

  int64_t total() const { return code + unwind + data; }
  Bytes& operator+=(const Bytes& more) {
    code += more.code, unwind += more.unwind, data += more.data;
    return *this;
  }
};

// What decides how much of an ELF object a linker keeps.
struct ObjectFile {
  struct Section {
    Bytes bytes;     // With the unwind records of its functions.
    Name group = 0;  // Of the groups with one name, the first is kept.
    bool is_root = false;
    std::vector<uint32_t> needed_sections;
    std::vector<Name> needed_symbols;
    std::vector<std::pair<Name, uint32_t>> constants;  // Kept once for each content, and not among the bytes.
  };
  // A function, or a global.
  struct Symbol {
    enum Binding : uint8_t { kLocal, kWeak, kStrong };

    Name name;
    uint32_t section;
    uint32_t function_bytes;  // With its unwind records. Aliases have them too.
    uint32_t name_bytes;
    Binding binding;
    bool is_function, is_visible;
  };

  // `scope` is that of the local names. These throw an Error unless the file is ELF.
  ObjectFile(std::string_view contents, uint64_t scope);

  std::vector<Section> sections;
  std::vector<Symbol> symbols;
};

// An executable or a shared library.
struct Binary {
  explicit Binary(std::string_view contents);

  Bytes bytes;
  std::unordered_set<Name> defined, exported;  // If it is stripped, nothing is defined.
};

}  // namespace ingot::training
