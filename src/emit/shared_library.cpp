#include "emit/shared_library.h"

#include <lld/Common/Driver.h>
#include <llvm/Object/ELFObjectFile.h>
#include <llvm/Support/ErrorHandling.h>

#include <set>

#include "abi/interface.h"
#include "support/error.h"

LLD_HAS_DRIVER(elf)

namespace ingot {

void link_shared_library(const std::filesystem::path& object, const std::filesystem::path& library) {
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
