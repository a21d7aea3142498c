#include "training/object_file.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Object/ELF.h>

#include "support/error.h"

namespace ingot::training {
namespace {

namespace elf = llvm::ELF;
using llvm::object::ELFFile;

template <class Value>
Value checked(llvm::Expected<Value> value) {
  if (!value) fail("the ELF file is damaged: {}", toString(value.takeError()));
  return std::move(*value);
}

void require_sound(bool condition) { require(condition, "the ELF file is damaged"); }

template <class Use>
void with_elf_file(std::string_view contents, const Use& use) {
  using namespace llvm::object;
  require(contents.starts_with(elf::ElfMagic),
          "the result is not an ELF file, so its size cannot be measured");
  const auto [width, order] = getElfArchType(contents);
  if (width == elf::ELFCLASS64) {
    if (order == elf::ELFDATA2LSB) return use(checked(ELF64LEFile::create(contents)));
    return use(checked(ELF64BEFile::create(contents)));
  }
  if (order == elf::ELFDATA2LSB) return use(checked(ELF32LEFile::create(contents)));
  return use(checked(ELF32BEFile::create(contents)));
}

template <class Header>
Bytes loaded_bytes(const Header& section, llvm::StringRef name, uint64_t bytes) {
  if (!(section.sh_flags & elf::SHF_ALLOC) || section.sh_type == elf::SHT_NOBITS) return {};
  require_sound(bytes < uint64_t{1} << 40);
  const auto size = static_cast<int64_t>(bytes);
  if (section.sh_flags & elf::SHF_EXECINSTR) return {.code = size};
  if (name.starts_with(".eh_frame") || name.starts_with(".gcc_except_table") || name.starts_with(".ARM.ex"))
    return {.unwind = size};
  return {.data = size};
}

template <class Format>
class ObjectReader {
 public:
  ObjectReader(const ELFFile<Format>& file, uint64_t scope, ObjectFile& object)
      : file_(file), headers_(checked(file.sections())), scope_(scope), object_(object) {}

  void read() {
    object_.sections.resize(headers_.size());
    for (const Header& header : headers_) {
      if (header.sh_type == elf::SHT_SYMTAB_SHNDX) far_sections_ = checked(file_.getSHNDXTable(header));
    }
    for (const Header& header : headers_) {
      if (header.sh_type == elf::SHT_SYMTAB) read_symbols(header);
    }
    for (uint32_t i = 0; i < headers_.size(); ++i) read_section(i);
    charge_exception_tables();
    for (auto& [place, symbols] : functions_) {
      for (const size_t symbol : symbols) object_.symbols[symbol].function_bytes += unwind_bytes_[place];
    }
  }

 private:
  using Header = typename Format::Shdr;
  using Place = std::pair<uint32_t, uint64_t>;  // A section, and an offset in it.
  struct Relocation {
    uint64_t offset;
    uint32_t symbol;
    int64_t addend;
  };

  const typename Format::Sym& symbol_at(uint32_t index) const {
    require_sound(index < symbols_.size());
    return symbols_[index];
  }
  ObjectFile::Section& section_at(uint32_t index) const {
    require_sound(index < headers_.size());
    return object_.sections[index];
  }
  // 0 if the symbol lies in none.
  uint32_t section_of(uint32_t symbol) const {
    const uint32_t index = checked(file_.getSectionIndex(symbol_at(symbol), symbols_, far_sections_));
    return index < headers_.size() ? index : 0;
  }
  llvm::StringRef text_of(uint32_t symbol) const { return checked(symbol_at(symbol).getName(names_)); }
  llvm::StringRef name_of_section(uint32_t index) const {
    return checked(file_.getSectionName(headers_[index]));
  }

  void read_symbols(const Header& table) {
    using Symbol = ObjectFile::Symbol;
    symbols_ = checked(file_.symbols(&table));
    names_ = checked(file_.getStringTableForSymtab(table));
    for (uint32_t i = 0; i < symbols_.size(); ++i) {
      const auto& symbol = symbols_[i];
      const bool is_function = symbol.getType() == elf::STT_FUNC;
      const Symbol::Binding binding = symbol.getBinding() == elf::STB_LOCAL    ? Symbol::kLocal
                                      : symbol.getBinding() == elf::STB_GLOBAL ? Symbol::kStrong
                                                                               : Symbol::kWeak;
      if (section_of(i) == 0 || (binding == Symbol::kLocal && !is_function)) continue;
      if (is_function) functions_[{section_of(i), symbol.st_value}].push_back(object_.symbols.size());
      object_.symbols.push_back({mlgo::name_of(text_of(i), binding == Symbol::kLocal ? scope_ : 0),
                                 section_of(i),
                                 static_cast<uint32_t>(is_function ? uint64_t{symbol.st_size} : 0),
                                 static_cast<uint32_t>(text_of(i).size()), binding, is_function,
                                 binding != Symbol::kLocal && symbol.getVisibility() != elf::STV_HIDDEN});
    }
  }

  void read_section(uint32_t index) {
    const Header& header = headers_[index];
    ObjectFile::Section& section = object_.sections[index];
    const llvm::StringRef name = name_of_section(index);
    if (header.sh_type == elf::SHT_GROUP) return read_group(header);
    if (header.sh_type == elf::SHT_RELA || header.sh_type == elf::SHT_REL) return read_references(header);
    if (!(header.sh_flags & elf::SHF_ALLOC) || name == ".eh_frame") return;
    if ((header.sh_flags & elf::SHF_MERGE) && header.sh_entsize != 0) return read_constants(header, section);
    section.bytes +=
        loaded_bytes(header, name, llvm::alignTo(header.sh_size, std::max<uint64_t>(header.sh_addralign, 1)));
    section.is_root = (header.sh_flags & elf::SHF_GNU_RETAIN) || header.sh_type == elf::SHT_NOTE ||
                      name.starts_with(".init") || name.starts_with(".fini") ||
                      name.starts_with(".preinit") || name.starts_with(".ctors") ||
                      name.starts_with(".dtors");
    // As ARM's unwind index does, such a section lives with another.
    if (header.sh_flags & elf::SHF_LINK_ORDER) section_at(header.sh_link).needed_sections.push_back(index);
  }

  void read_group(const Header& header) {
    const auto words = checked(file_.template getSectionContentsAsArray<typename Format::Word>(header));
    if (words.empty() || !(words[0] & elf::GRP_COMDAT)) return;
    for (const uint32_t member : words.drop_front())
      section_at(member).group = mlgo::name_of(text_of(header.sh_info));
  }

  void read_constants(const Header& header, ObjectFile::Section& section) const {
    const llvm::StringRef contents = llvm::toStringRef(checked(file_.getSectionContents(header)));
    size_t start = 0;
    for (size_t end = header.sh_entsize; end <= contents.size(); end += header.sh_entsize) {
      const bool is_nul = contents.slice(end - header.sh_entsize, end).trim('\0').empty();
      if ((header.sh_flags & elf::SHF_STRINGS) && !is_nul) continue;
      section.constants.emplace_back(mlgo::name_of(contents.slice(start, end)), end - start);
      start = end;
    }
  }

  void read_references(const Header& header) {
    ObjectFile::Section& section = section_at(header.sh_info);
    if (!(headers_[header.sh_info].sh_flags & elf::SHF_ALLOC)) return;
    std::vector<Relocation> relocations;
    if (header.sh_type == elf::SHT_RELA) {
      for (const auto& each : checked(file_.relas(header)))
        relocations.push_back({each.r_offset, each.getSymbol(file_.isMips64EL()), each.r_addend});
    } else {
      for (const auto& each : checked(file_.rels(header)))
        relocations.push_back({each.r_offset, each.getSymbol(file_.isMips64EL()), 0});
    }
    if (name_of_section(header.sh_info) == ".eh_frame")
      return read_frames(headers_[header.sh_info], relocations);
    std::unordered_set<uint32_t> seen;
    for (const Relocation& relocation : relocations) {
      if (!seen.insert(relocation.symbol).second) continue;
      if (symbol_at(relocation.symbol).getBinding() == elf::STB_LOCAL) {
        section.needed_sections.push_back(section_of(relocation.symbol));
      } else {
        section.needed_symbols.push_back(mlgo::name_of(text_of(relocation.symbol)));
      }
    }
  }

  // The linker keeps a function's record in .eh_frame if it keeps the function. The record's first
  // relocation is the function, and its last may be a table of exceptions.
  void read_frames(const Header& header, const std::vector<Relocation>& relocations) {
    constexpr int64_t kIndexEntry = 8;  // In .eh_frame_hdr.
    const llvm::ArrayRef<uint8_t> frames = checked(file_.getSectionContents(header));
    const auto word_at = [&](uint64_t at) {
      return llvm::support::endian::read32<Format::Endianness>(&frames[at]);
    };
    auto next = relocations.begin();
    for (uint64_t start = 0, end = 0; start + 8 <= frames.size(); start = end) {
      end = start + 4 + word_at(start);
      std::vector<Place> places;
      for (; next != relocations.end() && next->offset < end; ++next)
        places.emplace_back(section_of(next->symbol), symbol_at(next->symbol).st_value + next->addend);
      require_sound(end <= frames.size());
      if (word_at(start + 4) == 0 || places.empty()) continue;  // A header, which all objects share.
      ObjectFile::Section& section = object_.sections[places[0].first];
      section.bytes.unwind += end - start + kIndexEntry;
      unwind_bytes_[places[0]] += end - start + kIndexEntry;
      if (places.back().first == places[0].first) continue;
      section.needed_sections.push_back(places.back().first);
      exception_tables_[places.back()] = places[0];
    }
  }

  // A table ends where the next begins.
  void charge_exception_tables() {
    for (auto table = exception_tables_.begin(); table != exception_tables_.end(); ++table) {
      const auto [section, start] = table->first;
      const auto next = std::next(table);
      const bool is_last = next == exception_tables_.end() || next->first.first != section;
      unwind_bytes_[table->second] +=
          (is_last ? object_.sections[section].bytes.unwind : next->first.second) - start;
    }
  }

  const ELFFile<Format>& file_;
  typename Format::ShdrRange headers_;
  uint64_t scope_;
  ObjectFile& object_;
  typename Format::SymRange symbols_;
  llvm::StringRef names_;
  llvm::ArrayRef<typename Format::Word> far_sections_;
  std::map<Place, std::vector<size_t>> functions_;
  std::map<Place, uint64_t> unwind_bytes_;
  std::map<Place, Place> exception_tables_;  // And their functions.
};

}  // namespace

ObjectFile::ObjectFile(std::string_view contents, uint64_t scope) {
  with_elf_file(contents, [&](const auto& file) { ObjectReader(file, scope, *this).read(); });
}

Binary::Binary(std::string_view contents) {
  with_elf_file(contents, [&](const auto& file) {
    for (const auto& section : checked(file.sections())) {
      bytes += loaded_bytes(section, checked(file.getSectionName(section)), section.sh_size);
      if (section.sh_type != elf::SHT_SYMTAB && section.sh_type != elf::SHT_DYNSYM) continue;
      const llvm::StringRef names = checked(file.getStringTableForSymtab(section));
      for (const auto& symbol : checked(file.symbols(&section))) {
        if (symbol.isDefined())
          (section.sh_type == elf::SHT_SYMTAB ? defined : exported)
              .insert(mlgo::name_of(checked(symbol.getName(names))));
      }
    }
  });
}

}  // namespace ingot::training
