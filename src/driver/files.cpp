// What `compile` leaves on disk.
#include <fstream>

#include "codegen/gpu/kernels.h"
#include "driver/compile.h"
#include "emit/headers.h"
#include "emit/row_header.h"
#include "emit/shared_library.h"
#include "support/staged_files.h"

namespace ingot {
namespace {

bool starts_with_mark(const std::filesystem::path& file, std::string_view mark) {
  std::string line;
  std::error_code missing;
  return std::filesystem::is_regular_file(file, missing) && std::getline(std::ifstream(file), line) &&
         line == mark;
}

}  // namespace

void write_files(const Compiled& compiled, const std::filesystem::path& folder, bool shared_library) {
  const std::string& name = compiled.name;
  const StagedFiles files(folder);
  compiled.object.write(files.create(name + ".o"));
  files.write(name + ".h", make_c_header(compiled.program, name, compiled.object.fingerprint(),
                                         compiled.cuda.has_value()));
  files.write(name + ".hpp", make_cpp_header(compiled.program, name, compiled.object.fingerprint(),
                                             compiled.cuda.has_value()));
  files.write(name + ".json", compiled.manifest);
  // What an earlier compile left of these would belong to another model.
  std::vector<std::filesystem::path> stale;
  const auto write_or_drop = [&](const std::string& file, const std::optional<std::string>& text,
                                 std::string_view own_mark) {
    if (text) return files.write(file, *text);
    if (starts_with_mark(folder / file, own_mark)) stale.push_back(folder / file);
  };
  write_or_drop(name + ".ptx", compiled.cuda ? std::optional(compiled.cuda->ptx) : std::nullopt,
                codegen::first_line_of_ptx(name));
  write_or_drop(name + "_row.hpp", compiled.cuda ? compiled.cuda->row_header : std::nullopt,
                first_line_of_row_header(name));
  if (const auto& weights = compiled.program.weights_file) {
    weights->write(compiled.program.weights, files.create(name + ".weights"));
  } else if (starts_with_mark(folder / (name + ".weights"), WeightsFile::kMark)) {
    stale.push_back(folder / (name + ".weights"));
  }
  const std::string library = "lib" + name + ".so";
  if (shared_library) link_shared_library(files.path_for(name + ".o"), files.path_for(library));
  files.commit([&] {
    if (holds_another_model(folder / library, name, compiled.object.fingerprint()))
      stale.push_back(folder / library);
    return stale;
  });
}

void write_depfile(const std::filesystem::path& path, const std::filesystem::path& target,
                   const std::vector<std::filesystem::path>& sources) {
  const auto escaped = [](const std::filesystem::path& file) {
    require(file.native().find_first_of("\n\t") == std::string::npos, "--depfile cannot spell the name {}",
            quoted_for_comment(file));
    std::string text;
    for (const char c : file.native())
      text += (c == ' ' || c == '#' ? "\\" : c == '$' ? "$" : "") + std::string(1, c);
    return text;
  };
  std::string rule = escaped(target) + ":";
  for (const std::filesystem::path& source : sources) rule += " \\\n  " + escaped(source);
  write_together({{path, rule + "\n"}});
}

}  // namespace ingot
