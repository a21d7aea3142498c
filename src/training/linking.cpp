#include "training/linking.h"

namespace ingot::training {
namespace {

using Symbol = ObjectFile::Symbol;

class Linker {
 public:
  Linker(const Objects& objects, const LinkRules& rules) : objects_(objects), rules_(rules) {
    for (size_t i = 0; i < objects.size(); ++i) resolve(i);
    for (size_t i = 0; i < objects.size(); ++i) keep_roots(i);
    while (!pending_.empty()) {
      const auto [object, index] = pending_.back();
      pending_.pop_back();
      const ObjectFile::Section& section = objects[object]->sections[index];
      for (const uint32_t needed : section.needed_sections) keep({object, needed});
      for (const Name name : section.needed_symbols) {
        if (const auto found = definitions_.find(name); found != definitions_.end()) keep(found->second);
        if (section.bytes.code != 0) used_by_code_.insert(name);
      }
    }
  }

  bool keeps(size_t object, const Symbol& symbol) const { return states_[object][symbol.section] == kKept; }

  Linked sizes() const {
    Linked linked;
    std::unordered_set<Name> constants;
    for (size_t i = 0; i < objects_.size(); ++i) {
      Bytes& bytes = linked.by_object.emplace_back();
      for (size_t index = 0; index < states_[i].size(); ++index) {
        if (states_[i][index] != kKept) continue;
        bytes += objects_[i]->sections[index].bytes;
        for (const auto& [content, size] : objects_[i]->sections[index].constants)
          bytes.data += constants.insert(content).second ? size : 0;
      }
      for (const Symbol& symbol : objects_[i]->symbols) {
        if (!keeps(i, symbol)) continue;
        const Bytes dynamic = dynamic_bytes(symbol);
        bytes += dynamic;
        if (symbol.is_function) linked.functions[symbol.name] += symbol.function_bytes + dynamic.total();
      }
      linked.bytes += bytes;
    }
    return linked;
  }

 private:
  enum State : uint8_t { kUnused, kKept, kDuplicate };
  using SectionId = std::pair<size_t, uint32_t>;

  void resolve(size_t object) {
    std::vector<State>& states = states_.emplace_back();
    for (const ObjectFile::Section& section : objects_[object]->sections) {
      const bool is_duplicate =
          section.group != 0 && groups_.emplace(section.group, object).first->second != object;
      states.push_back(is_duplicate ? kDuplicate : kUnused);
    }
    for (const Symbol& symbol : objects_[object]->symbols) {
      if (symbol.binding == Symbol::kLocal || states[symbol.section] == kDuplicate) continue;
      const auto definition = definitions_.try_emplace(symbol.name, object, symbol.section).first;
      if (symbol.binding == Symbol::kStrong) definition->second = {object, symbol.section};
    }
  }

  void keep_roots(size_t object) {
    for (uint32_t index = 0; index < states_[object].size(); ++index) {
      if (!rules_.drops_unused || objects_[object]->sections[index].is_root) keep({object, index});
    }
    for (const Symbol& symbol : objects_[object]->symbols) {
      if (is_exported(symbol) || rules_.roots.contains(symbol.name)) keep({object, symbol.section});
    }
  }

  void keep(SectionId section) {
    State& state = states_[section.first][section.second];
    if (state != kUnused) return;
    state = kKept;
    pending_.push_back(section);
  }

  bool is_exported(const Symbol& symbol) const {
    return symbol.is_visible && ((symbol.binding == Symbol::kWeak && rules_.exports_weak) ||
                                 rules_.exported.contains(symbol.name));
  }

  // As on x86-64: an entry in the tables of symbols, hashes and versions, and for calls a stub, a slot and a
  // relocation. With a mangled name, that often outweighs the function.
  Bytes dynamic_bytes(const Symbol& symbol) const {
    if (!is_exported(symbol)) return {};
    Bytes bytes{.data = 24 + 6 + 2 + symbol.name_bytes + 1};
    if (symbol.is_function && used_by_code_.contains(symbol.name)) bytes += {.code = 16, .data = 8 + 24};
    return bytes;
  }

  const Objects& objects_;
  const LinkRules& rules_;
  std::vector<std::vector<State>> states_;
  std::unordered_map<Name, size_t> groups_;
  std::unordered_map<Name, SectionId> definitions_;
  std::unordered_set<Name> used_by_code_;
  std::vector<SectionId> pending_;
};

template <class Visit>
void for_each_strong_symbol(const Objects& objects, const Visit& visit) {
  for (size_t i = 0; i < objects.size(); ++i) {
    for (const Symbol& symbol : objects[i]->symbols) {
      if (symbol.binding == Symbol::kStrong) visit(i, symbol);
    }
  }
}

}  // namespace

Linked link(const Objects& objects, const LinkRules& rules) { return Linker(objects, rules).sizes(); }

LinkRules rules_of(const Binary& binary, const Objects& objects, bool is_told_to_drop) {
  LinkRules rules{is_told_to_drop, false, binary.exported, {mlgo::name_of("main")}};
  int64_t votes = 0;
  for (const ObjectFile* object : objects) {
    for (const Symbol& symbol : object->symbols) {
      if (symbol.binding == Symbol::kWeak && symbol.is_visible)
        votes += binary.exported.contains(symbol.name) ? 1 : -1;
    }
  }
  rules.exports_weak = votes > 0;
  for_each_strong_symbol(objects, [&](size_t, const Symbol& symbol) {
    rules.drops_unused |= !binary.defined.empty() && !binary.defined.contains(symbol.name);
  });
  // What is there without a reason that we know is needed by a linker script, or by code from elsewhere.
  const Linker linker(objects, rules);
  for_each_strong_symbol(objects, [&](size_t object, const Symbol& symbol) {
    if (binary.defined.contains(symbol.name) && !linker.keeps(object, symbol))
      rules.roots.insert(symbol.name);
  });
  return rules;
}

LinkRules rules_for_a_part(const Objects& whole, LinkRules rules) {
  const Linker linker(whole, rules);
  for_each_strong_symbol(whole, [&](size_t object, const Symbol& symbol) {
    if (linker.keeps(object, symbol)) rules.roots.insert(symbol.name);
  });
  return rules;
}

}  // namespace ingot::training
