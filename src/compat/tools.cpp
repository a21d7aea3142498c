#include "compat/tools.h"

#include "compat/flags.h"
#include "compat/text.h"
#include "support/installation.h"

namespace ingot::compat {
namespace {

// CMSSW's packages and the tool files of models use the runtime under this name.
constexpr std::string_view kRuntimeTool = R"(<tool name="tensorflow-xla-runtime" version="ingot" revision="1">
  <client>
    <environment name="TENSORFLOW_XLA_RUNTIME_BASE" default="{}"/>
    <environment name="LIBDIR" default="$TENSORFLOW_XLA_RUNTIME_BASE/lib"/>
    <environment name="INCLUDE" default="$TENSORFLOW_XLA_RUNTIME_BASE/include"/>
  </client>
  <lib name="tf_xla_runtime"/>
</tool>
)";

}  // namespace

int run(const Words& arguments) {
  const std::map<std::string, int (*)(const Words&)> tools{
      {"saved_model_cli", saved_model_cli},
      {"tfcompile", tfcompile},
      {"tf2xla_supported_ops", tf2xla_supported_ops},
      {"cmsml_check_aot_compatibility", cmsml_check_aot_compatibility},
      {"cmsml_compile_tf_graph", cmsml_compile_tf_graph},
      {"cms_tfaot_compile", cms_tfaot_compile}};
  if (!arguments.empty() && tools.contains(arguments[0])) return tools.at(arguments[0])(part(arguments, 1));

  Flags flags("Stands in for TensorFlow's and CMS's AOT tools.", "ingot compat");
  std::string footer = "`ingot compat TOOL ...` runs one of:";
  for (const auto& [name, tool] : tools) footer += "\n  " + name;
  flags.footer(footer);
  flags.require_option(1);
  const auto add_folder = [&](const char* flag, const char* folder, const char* help) {
    flags.add_flag_callback(
        flag, [=] { fmt::print("{}\n", (installation_folder() / folder).string()); }, help);
  };
  add_folder("--bin-dir", "lib/ingot/bin", "Print the folder of the tools, to put on PATH");
  add_folder("--include-dir", "lib/ingot/include",
             "Print the folder of the headers that generated classes include");
  add_folder("--lib-dir", "lib/ingot/lib", "Print the folder of libtf_xla_runtime");
  add_folder("--aot-path", "lib/ingot", "Print the folder to give LLVM as TENSORFLOW_AOT_PATH");
  flags.add_flag_callback(
      "--scram-tool", [] { fmt::print(kRuntimeTool, escaped_for_xml(installation_folder() / "lib/ingot")); },
      "Print tensorflow-xla-runtime.xml");
  return flags.read(arguments).value_or(0);
}

}  // namespace ingot::compat
