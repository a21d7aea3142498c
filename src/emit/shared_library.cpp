#include "emit/shared_library.h"

#include <lld/Common/Driver.h>
#include <llvm/Object/ELFObjectFile.h>
#include <llvm/Support/ErrorHandling.h>

#include <map>
#include <set>

#include "abi/interface.h"
#include "support/error.h"
#include "support/file.h"
#include "support/mapped_file.h"

LLD_HAS_DRIVER(elf)

namespace ingot {
namespace {

using ElfFile = llvm::object::ELF64LEFile;

// Calls visit(name, symbol, section, file) for each variable that the file defines.
template <class Visit>
void for_each_variable(const File& file, Visit visit) {
  const MappedFile mapped(file);
  const ElfFile elf = llvm::cantFail(
      ElfFile::create({reinterpret_cast<const char*>(mapped.bytes().data()), mapped.bytes().size()}));
  const auto sections = llvm::cantFail(elf.sections());
  for (const ElfFile::Elf_Shdr& table : sections) {
    if (table.sh_type != llvm::ELF::SHT_SYMTAB) continue;
    const llvm::StringRef names = llvm::cantFail(elf.getStringTableForSymtab(table));
    for (const ElfFile::Elf_Sym& symbol : llvm::cantFail(elf.symbols(&table))) {
      if (symbol.getType() == llvm::ELF::STT_OBJECT && !symbol.isReserved())
        visit(llvm::cantFail(symbol.getName(names)).str(), symbol, sections[symbol.st_shndx], elf);
    }
  }
}

// A large read-only variable with a section to itself. Such ones hold no addresses.
struct WeightSection {
  uint64_t header_offset, offset, bytes;
};

std::map<std::string, WeightSection> weight_sections(const File& object) {
  constexpr uint64_t kSmallest = 64 << 10;
  std::map<std::string, WeightSection> found;
  for_each_variable(
      object, [&](const std::string& name, const auto& symbol, const auto& section, const ElfFile& elf) {
        if (symbol.st_size >= kSmallest && llvm::cantFail(elf.getSectionName(section)) == ".rodata." + name)
          found[name] = {static_cast<uint64_t>(reinterpret_cast<const uint8_t*>(&section) - elf.base()),
                         section.sh_offset, section.sh_size};
      });
  return found;
}

void set_types(const File& object, const std::map<std::string, WeightSection>& sections, uint32_t type) {
  const llvm::support::ulittle32_t stored(type);
  for (const auto& [name, section] : sections)
    object.write_at(section.header_offset + offsetof(llvm::ELF::Elf64_Shdr, sh_type),
                    {reinterpret_cast<const char*>(&stored), sizeof stored});
}

void copy_weights(const File& object, std::map<std::string, WeightSection> sections, const File& library) {
  constexpr uint64_t kPiece = 1 << 20;
  for_each_variable(library, [&](const std::string& name, const auto& symbol, const auto& section,
                                 const ElfFile&) {
    const auto found = sections.extract(name);
    if (!found) return;
    expect(section.sh_type == llvm::ELF::SHT_PROGBITS, "the library has room for the weights");
    const WeightSection& from = found.mapped();
    const uint64_t to = section.sh_offset + (symbol.st_value - section.sh_addr);
    for (uint64_t done = 0; done < from.bytes; done += kPiece)
      library.write_at(to + done, object.bytes_at(from.offset + done, std::min(kPiece, from.bytes - done)));
  });
  expect(sections.empty(), "the library names its weights");
}

void run_linker(const std::filesystem::path& object, const std::filesystem::path& library) {
  // Absolute paths cannot be mistaken for flags or response files.
  const std::string input = std::filesystem::absolute(object);
  const std::string output = std::filesystem::absolute(library);
  const std::string soname = "--soname=" + library.filename().string();
  std::string messages;
  llvm::raw_string_ostream log(messages);
  // A write that fails is fatal to LLVM, which would exit without tidying up.
  const llvm::ScopedFatalErrorHandler throwing(
      [](void*, const char* reason, bool) { fail("cannot write the shared library: {}", reason); });
  const lld::Result result =
      lld::lldMain({"ld.lld", "-shared", "--no-undefined", "--eh-frame-hdr", "--threads=1",
                    "--no-mmap-output-file", soname.c_str(), input.c_str(), "-o", output.c_str()},
                   log, log, {{lld::Gnu, &lld::elf::link}});
  require(result.retCode == 0, "cannot link {}: {}", library.filename().string(), messages);
}

}  // namespace

// The linker would hold the weights twice, in its input and in its output. So it is told that they are zeros,
// for which it only leaves room.
void link_shared_library(const std::filesystem::path& object, const std::filesystem::path& library) {
  const File input(object, O_RDWR);
  const std::map<std::string, WeightSection> weights = weight_sections(input);
  set_types(input, weights, llvm::ELF::SHT_NOBITS);
  run_linker(object, library);
  set_types(input, weights, llvm::ELF::SHT_PROGBITS);
  copy_weights(input, weights, File(library, O_RDWR));
}

bool holds_another_model(const std::filesystem::path& library, const std::string& name,
                         const std::string& fingerprint) {
  if (!std::filesystem::is_regular_file(library)) return false;
  const auto file = llvm::expectedToOptional(llvm::object::ObjectFile::createObjectFile(library.string()));
  const auto* elf = file ? llvm::dyn_cast<llvm::object::ELFObjectFileBase>(file->getBinary()) : nullptr;
  if (!elf) return false;
  std::set<llvm::StringRef> functions;
  for (const llvm::object::ELFSymbolRef& symbol : elf->getDynamicSymbolIterators()) {
    llvm::StringRef function = llvm::expectedToOptional(symbol.getName()).value_or("");
    if (!function.consume_front(name + "_")) return false;
    functions.insert(function);
  }
  return functions.contains(abi::kManifest.suffix) &&
         !functions.contains(fmt::format("{}_{}", abi::kRun.suffix, fingerprint));
}

}  // namespace ingot
