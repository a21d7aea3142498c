#include "support/installation.h"

#include "support/error.h"

namespace ingot {

std::filesystem::path installation_folder() {
  const std::filesystem::path program = std::filesystem::canonical("/proc/self/exe");
  for (const std::filesystem::path& folder : {program.parent_path(), program.parent_path().parent_path()}) {
    if (std::filesystem::is_directory(folder / "lib/ingot")) return folder;
  }
  fail("{} has been moved away from its lib/ingot", program.string());
}

}  // namespace ingot
