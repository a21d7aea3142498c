#include "runtime/elf_file.h"

#include <elf.h>
#include <fmt/ranges.h>

#include <cstring>
#include <set>

#include "abi/interface.h"
#include "support/error.h"

namespace ingot::runtime {
namespace {

#if defined(__x86_64__)
constexpr int kThisMachine = EM_X86_64;
#elif defined(__aarch64__)
constexpr int kThisMachine = EM_AARCH64;
#else
constexpr int kThisMachine = EM_PPC64;
#endif

template <class Record>
std::vector<Record> records_at(const File& file, uint64_t offset, uint64_t bytes) {
  const std::string stored = file.bytes_at(offset, bytes);
  require(stored.size() == bytes, "{} is truncated or damaged", file.name().string());
  std::vector<Record> records(bytes / sizeof(Record));
  if (!records.empty()) std::memcpy(records.data(), stored.data(), records.size() * sizeof(Record));
  return records;
}

std::set<std::string> exported_symbols(const File& file, const Elf64_Ehdr& header) {
  // The table of sections comes last, so this also shows that the file is whole.
  const auto sections = records_at<Elf64_Shdr>(file, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  std::set<std::string> names;
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != SHT_DYNSYM || section.sh_link >= sections.size()) continue;
    const std::string text =
        file.bytes_at(sections[section.sh_link].sh_offset, sections[section.sh_link].sh_size);
    for (const Elf64_Sym& symbol : records_at<Elf64_Sym>(file, section.sh_offset, section.sh_size)) {
      if (symbol.st_shndx != SHN_UNDEF && symbol.st_name < text.size())
        names.insert(text.c_str() + symbol.st_name);
    }
  }
  return names;
}

}  // namespace

bool is_elf(const File& file) { return file.bytes_at(0, SELFMAG) == ELFMAG; }

std::string model_name_in(const File& library) {
  const std::string path = library.name().string();
  const Elf64_Ehdr header = records_at<Elf64_Ehdr>(library, 0, sizeof(Elf64_Ehdr))[0];
  require(is_elf(library) && header.e_type == ET_DYN,
          "{} is not a shared library; compile the model with --shared", path);
  require(header.e_machine == kThisMachine, "{} was compiled for another architecture", path);
  const std::string suffix = abi::kInitState.symbol("");
  const std::set<std::string> symbols = exported_symbols(library, header);
  std::vector<std::string> names;
  for (const std::string& symbol : symbols) {
    const std::string name = symbol.substr(0, symbol.size() - suffix.size());
    if (symbol.ends_with(suffix) && symbols.contains(abi::kManifest.symbol(name))) names.push_back(name);
  }
  require(!names.empty(), "{} holds no model that Ingot compiled", path);
  require(names.size() == 1, "{} holds several models: {}", path, fmt::join(names, ", "));
  return names[0];
}

}  // namespace ingot::runtime
