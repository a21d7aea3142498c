#include "import/external_file.h"

#include "support/error.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

bool climbs_out(const fs::path& relative) { return relative.empty() || *relative.begin() == ".."; }

fs::path folder_above(fs::path file, int levels) {
  while (levels-- > 0) file = file.parent_path();
  return file;
}

// The store that holds a file under its hash, or nothing. Such stores spread their files over subfolders.
fs::path store_of(const fs::path& file) {
  const auto name_above = [&](int levels) { return folder_above(file, levels).filename().string(); };
  // Hugging Face: CACHE/models--ORG--NAME/blobs/HASH, which may be a link to CACHE/blobs/XX/HASH.
  if (name_above(1) == "blobs" && name_above(2).find("--") != std::string::npos) return folder_above(file, 3);
  if (name_above(2) == "blobs" && name_above(1).size() == 2) return folder_above(file, 3);
  // DVC: files/md5/XX/HASH.
  if (name_above(2) == "md5" && name_above(3) == "files") return folder_above(file, 2);
  // git-annex: annex/objects/XX/YY/KEY/KEY.
  if (name_above(4) == "objects" && name_above(5) == "annex") return folder_above(file, 4);
  return {};
}

// An archive can hold a link to any file, but cannot put its model next to that file. So a link may lead out
// of the model's folder only to where the model itself really is.
bool is_kept_with(const fs::path& real_model, const fs::path& location, const fs::path& file) {
  const fs::path folder = real_model.parent_path(), store = store_of(real_model);
  return file.parent_path() == folder || file == folder / location ||
         (!store.empty() && store == store_of(file));
}

}  // namespace

ExternalFile find_external_file(const fs::path& model, const std::string& location) {
  const fs::path folder = model.parent_path(), relative = fs::path(location).lexically_normal();
  require(relative.is_relative() && !climbs_out(relative) && location.find('\0') == std::string::npos,
          "the external data '{}' lies outside the model's folder", location);
  std::error_code error;
  const fs::path real = fs::canonical(folder / relative, error);
  require(!error && fs::is_regular_file(real, error), "the external data '{}' is missing from {}", location,
          folder.string());
  require(!climbs_out(real.lexically_relative(fs::canonical(folder, error))) ||
              is_kept_with(fs::canonical(model, error), relative, real),
          "the external data '{}' is a link to {}, which lies outside the model's folder; if that file "
          "belongs to the model, put a copy of it in place of the link",
          location, real.string());
  return {folder / relative, real};
}

}  // namespace ingot
