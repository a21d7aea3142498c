#include "compat/flags.h"
#include "compat/text.h"
#include "compat/tfaot_wrapper.h"
#include "emit/identifiers.h"

namespace ingot::compat {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kModelTool = R"(<tool name="{name}" version="{version}" revision="1">
  <client>
    <environment name="{variable}" default="{base}"/>
    <environment name="LIBDIR" default="${variable}/lib"/>
    <environment name="INCLUDE" default="${variable}/include"/>
  </client>
  <use name="tensorflow-xla-runtime"/>
{objects}</tool>
)";

constexpr std::string_view kDevSteps = R"(Compiled {name} for the batch sizes {sizes}. To use it:
  1. scram setup {tool_file}
  2. In BuildFile.xml: <use name="{tool}"/>
  3. In your code: #include "{tool}/model.h"
                   tfaot::Model<{space}::{name}> model;
)";

std::string tool_file(const AotConfig& config, const std::string& tool, const std::string& base) {
  const std::string variable = to_upper(with_underscores(tool)) + "_BASE";
  std::string objects;
  for (const int64_t batch : config.batch_sizes)
    objects += fmt::format("  <flags LDFLAGS=\"${}/lib/{}_bs{}.o\"/>\n", variable, config.name, batch);
  return fmt::format(kModelTool, fmt::arg("name", tool), fmt::arg("version", escaped_for_xml(config.version)),
                     fmt::arg("variable", variable), fmt::arg("base", escaped_for_xml(base)),
                     fmt::arg("objects", objects));
}

std::string within_cmssw(const fs::path& path) {
  const char* release = std::getenv("CMSSW_BASE");
  const fs::path relative = release && *release ? path.lexically_relative(release) : "";
  return relative.empty() || *relative.begin() == ".." ? path.string() : ("$CMSSW_BASE" / relative).string();
}

std::vector<fs::path> entries_of(const fs::path& folder) { return {fs::directory_iterator(folder), {}}; }

}  // namespace

int cms_tfaot_compile(const Words& arguments) {
  Flags flags("Compiles a model for CMSSW, as an aot_config.yaml describes.", "cms_tfaot_compile");
  std::string config_file;
  std::string output;
  std::string tool;
  std::string base;
  std::string additional;
  bool dev = false;
  flags.add_option("-c,--aot-config", config_file, "A YAML or JSON file")->required();
  flags.add_option("-o,--output-directory", output)->required();
  flags.add_option("--tool-name", tool, "Default: tfaot-model- and the model's name");
  flags.add_option("--tool-base", base, "Default: @TOOL_BASE@, or with --dev the output directory");
  flags.add_flag("--dev", dev, "Lay the files out for use where they are");
  flags.add_option("--additional-flags", additional, "Flags of saved_model_cli aot_compile_cpu");
  if (const auto status = flags.read(arguments)) return *status;

  const AotConfig config = read_aot_config(expand_variables(config_file));
  const AotFlags aot = parse_aot_flags(additional);
  const fs::path folder = fs::weakly_canonical(fs::absolute(expand_variables(output)));
  if (tool.empty()) tool = "tfaot-model-" + replace_all(config.name, "_", "-");
  require(is_identifier(replace_all(replace_all(tool, "-", "_"), ".", "_")) && !tool.starts_with('.'),
          "{} cannot name a scram tool", quoted_for_comment(tool));
  if (base.empty()) base = dev ? within_cmssw(folder) : "@TOOL_BASE@";
  if (dev && make_target(aot.target.triple, {}).baseline != host_cpus().front())
    fmt::print(stderr, "ingot: warning: the code is for {}, which this machine cannot run\n",
               aot.target.triple);

  const SavedModelSignature signature(config.saved_model, config.serving_key, aot);
  const fs::path headers = dev ? "include" / fs::path(tool) : "";
  const fs::path objects = dev ? "lib" : "";
  const StagedFiles files(folder);
  std::map<int64_t, SavedModelSignature::Names> names;
  for (const int64_t batch : config.batch_sizes) {
    const std::string stem = fmt::format("{}_bs{}", config.name, batch);
    names[batch] = {stem, config.cpp_namespace + "::" + stem};
  }
  const std::map<int64_t, CompiledClass> classes = signature.compile(names);
  for (const auto& [batch, compiled] : classes) {
    files.write(headers / (names[batch].prefix + ".h"), compiled.header);
    files.write(objects / (names[batch].prefix + ".o"), compiled.object.bytes());
  }
  files.write(headers / "model.h", wrapper_header(config, classes));
  files.write(tool + ".xml", tool_file(config, tool, base));
  files.commit([&] {
    return dev ? joined(entries_of(folder / headers), entries_of(folder / objects))
               : files_for_batches(folder, config.name + "_bs{}");
  });
  if (!dev) return 0;
  fmt::print(kDevSteps, fmt::arg("name", config.name), fmt::arg("space", config.cpp_namespace),
             fmt::arg("tool", tool),
             fmt::arg("sizes", fmt::format("{}", fmt::join(config.batch_sizes, ", "))),
             fmt::arg("tool_file", within_cmssw(folder / (tool + ".xml"))));
  return 0;
}

}  // namespace ingot::compat
