#pragma once

#include <unordered_map>

#include "training/object_file.h"

// What a linker would keep. It takes milliseconds, and tells the size of each function.
namespace ingot::training {

using Objects = std::vector<const ObjectFile*>;

// By default, each inline function is kept once and all else is kept.
struct LinkRules {
  bool drops_unused = false;
  bool exports_weak = false;  // As a shared library does with the inline functions that are not hidden.
  std::unordered_set<Name> exported, roots;
};

struct Linked {
  Bytes bytes;
  std::vector<Bytes> by_object;                 // What several have is charged to the first.
  std::unordered_map<Name, int64_t> functions;  // The bytes of those that are kept.
};

Linked link(const Objects& objects, const LinkRules& rules);

// How a real link made this binary. A stripped one does not tell whether unused code was dropped.
LinkRules rules_of(const Binary& binary, const Objects& objects, bool is_told_to_drop);

// For linking a part of the objects: what the whole keeps of their own symbols stays.
LinkRules rules_for_a_part(const Objects& whole, LinkRules rules);

}  // namespace ingot::training
