#include "emit/shared_library.h"

#include <lld/Common/Driver.h>
#include <llvm/Support/ErrorHandling.h>

#include "ir/error.h"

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

}  // namespace ingot
