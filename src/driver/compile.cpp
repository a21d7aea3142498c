#include "driver/compile.h"

#include "codegen/amx.h"
#include "emit/headers.h"
#include "emit/identifiers.h"
#include "emit/manifest.h"
#include "emit/shared_library.h"
#include "ir/printer.h"
#include "ir/rewrite.h"
#include "ir/verifier.h"
#include "passes/passes.h"
#include "support/staged_files.h"

namespace ingot {
namespace {

std::string numbered(const std::vector<std::string>& lines) {
  std::string text;
  for (size_t i = 0; i < lines.size(); ++i) text += fmt::format("{} {}\n", i + 1, lines[i]);
  return text;
}

Target with_useful_variants(const CompileOptions& options, const plan::Program& program) {
  if (!program.any_kernel(&plan::Kernel::byte_dots)) return options.target;
  const Target target = with_byte_dots(options.target);
  return !options.avoids_amx && program.any_kernel(codegen::suits_amx) ? with_amx(target) : target;
}

}  // namespace

std::vector<std::string> pass_names() {
  std::vector<std::string> names;
  for (const Pass& pass : passes()) names.emplace_back(pass.name);
  return names;
}

std::vector<std::string> stage_names() {
  using Names = std::vector<std::string>;
  return joined(Names{"import"}, pass_names(), Names{"rewrites", "plan", "llvm"});
}

Graph graph_or_error(Imported imported) {
  if (imported.graph) return std::move(*imported.graph);
  if (imported.obstacles.size() == 1) throw Error(imported.obstacles[0].text());
  std::string message = fmt::format("the model has {} obstacles:", imported.obstacles.size());
  for (const Obstacle& obstacle : imported.obstacles) message += "\n  " + obstacle.text();
  throw Error(message);
}

Compiled compile(Graph graph, const CompileOptions& options) {
  check_model_name(options.name);
  const auto shown = [&](std::string_view stage) {
    return std::ranges::any_of(options.dump_stages,
                               [&](const std::string& wanted) { return wanted == stage || wanted == "all"; });
  };
  const auto show = [](std::string_view stage, const std::string& text) {
    fmt::print("=== {} ===\n{}", stage, text);
  };

  verify(graph);
  if (shown("import")) show("import", to_string(graph));
  RewriteLog rewrites(options.max_rewrites);
  for (const Pass& pass : passes()) {
    if (std::ranges::count(options.skipped_passes, pass.name) > 0) continue;
    options.show_progress(&pass - passes().data(), passes().size(), "passes");
    rewrites.pass = pass.name;
    graph = pass.run(graph);
    verify(graph);
    if (shown(pass.name)) show(pass.name, to_string(graph));
  }
  if (shown("rewrites")) show("rewrites", numbered(rewrites.entries));

  options.show_progress(0, 1, "planning");
  plan::Program program = plan::make_program(graph, {options.reproducible});
  if (shown("plan")) show("plan", to_string(program));

  const Target target = with_useful_variants(options, program);
  codegen::CodegenOptions codegen{
      options.name, target,
      make_manifest(program, options.name, target, options.reproducible, inputs_in_use(graph)),
      options.reproducible, options.profile};
  codegen.shares_weights = options.shares_weights;
  if (shown("llvm")) codegen.show_llvm_ir = [&](const std::string& text) { show("llvm", text); };
  codegen.show_progress = [&](size_t done, size_t total) { options.show_progress(done, total, "functions"); };
  codegen::Generated code = codegen::generate(program, codegen);
  return {options.name,     std::move(graph), std::move(program),
          codegen.manifest, std::move(code),  rewrites.entries};
}

void write_files(const Compiled& compiled, const std::filesystem::path& folder, bool shared_library) {
  const std::string& name = compiled.name;
  const StagedFiles files(folder);
  files.write(name + ".o", compiled.code.object.bytes());
  files.write(name + ".h", make_c_header(compiled.program, name, compiled.code.object.fingerprint()));
  files.write(name + ".hpp", make_cpp_header(compiled.program, name, compiled.code.object.fingerprint()));
  files.write(name + ".json", compiled.manifest);
  const std::string library = "lib" + name + ".so";
  if (shared_library) link_shared_library(files.path_for(name + ".o"), files.path_for(library));
  files.commit([&] {
    const bool is_stale = holds_another_model(folder / library, name, compiled.code.object.fingerprint());
    return std::vector(is_stale ? 1 : 0, folder / library);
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
