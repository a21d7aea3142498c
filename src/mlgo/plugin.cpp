#include "mlgo/advisors.h"
#include "mlgo/clang.h"
#include "mlgo/commands.h"
#include "mlgo/workspace.h"
#include "plugin_sources_generated.h"
#include "runtime/cache.h"
#include "support/error.h"
#include "support/staged_files.h"

namespace ingot::mlgo {
namespace {

// Compiling nothing is enough to learn clang's features.
void check_features(Policy& policy, const Clang& clang, const Workspace& workspace) {
  TrainingLog log;
  LoggingAdvisor advisor({&policy, 0, &log});
  const Words arguments{"-Oz", "-S", "-xc", "/dev/null", "-o", workspace.folder() / "empty.s"};
  const int status =
      workspace.advise(clang.command(arguments, kInliner.channel_flags(workspace.channel())), advisor, true);
  require(status == 0 && log.module_count() == 1, "{} does not tell its inlining features", clang.name());
}

// The tables that plugins/inliner.cc declares, in C.
std::string tensor_tables(const Policy& policy) {
  std::string names;
  std::string bytes;
  for (size_t i = 0; i < policy.names().size(); ++i) {
    names += '"';
    for (const unsigned char c : policy.names()[i]) names += fmt::format("\\{:03o}", c);
    names += "\",";
    bytes += fmt::format("{},", policy.bytes_of(i));
  }
  return fmt::format(
      "#include <stddef.h>\nconst char* const policy_names[] = {{{}}};\n"
      "const size_t policy_bytes[] = {{{}}}, policy_input_count = {}, policy_tensor_count = {};\n"
      "const int policy_is_heuristic = {:d};\n",
      names, bytes, policy.input_count(), policy.names().size(), policy.is_heuristic());
}

}  // namespace

std::filesystem::path build_inliner(const Clang& clang) { return clang.build(kInlinerSource, ".o"); }
std::filesystem::path build_probe(const Clang& clang) { return clang.build(kProbeSource, ".so"); }

int write_plugin(const std::filesystem::path& folder, const std::string& clang_name,
                 const std::filesystem::path& output) {
  Policy policy({folder});
  require(&policy.heuristic() == &kInliner,
          "LLVM takes only an inlining policy as a plugin; use `ingot mlgo launch --policy`");
  const Clang clang(clang_name);
  const Workspace workspace;
  const std::filesystem::path& work = workspace.folder();
  check_features(policy, clang, workspace);

  Words compile{runtime::find_compiler(), "compile", std::filesystem::absolute(policy.model()), "-o", work,
                "--name=policy"};
  compile.insert(compile.end(), policy.flags().begin(), policy.flags().end());
  output_of(compile);
  File(work / "tables.c", O_WRONLY | O_CREAT).write(tensor_tables(policy));
  output_of({clang.name(), "--driver-mode=g++", "-shared", "-fPIC", "-s", "-o", work / "plugin.so",
             work / "policy.o", build_inliner(clang), "-xc", work / "tables.c"});
  replace_file(output, File(work / "plugin.so").contents());
  return 0;
}

}  // namespace ingot::mlgo
