#include "mlgo/corpus.h"

#include <nlohmann/json.hpp>

#include "support/error.h"
#include "support/file.h"
#include "support/text.h"

namespace ingot::mlgo {
namespace {

// These name files of the build that the corpus came from.
Words without_old_files(const Words& arguments) {
  Words kept;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string flag = arguments[i].substr(0, arguments[i].find('='));
    if (flag == "-split-dwarf-file" || flag == "-split-dwarf-output" || flag == "-fthinlto-index" ||
        flag == "--warning-suppression-mappings") {
      i += flag == arguments[i];
    } else {
      kept.push_back(arguments[i]);
    }
  }
  return kept;
}

}  // namespace

std::vector<CorpusModule> read_corpus(const std::filesystem::path& folder) try {
  const auto description = nlohmann::json::parse(File(folder / "corpus_description.json").contents());
  std::vector<CorpusModule> modules;
  for (const std::string& name : description.at("modules").get<Words>()) {
    const std::string stem = std::filesystem::absolute(folder / name);
    Words arguments = without_old_files(description.contains("global_command_override")
                                            ? description["global_command_override"].get<Words>()
                                            : split(File(stem + ".cmd").contents(), '\0'));
    arguments.insert(arguments.end(), {"-x", "ir", stem + ".bc"});
    if (description.value("has_thinlto", false))
      arguments.insert(arguments.end(),
                       {"-fthinlto-index=" + stem + ".thinlto.bc", "-mllvm", "-thinlto-assume-merged"});
    modules.push_back({name, std::move(arguments)});
  }
  require(!modules.empty(), "the corpus {} has no modules", folder.string());
  return modules;
} catch (const nlohmann::json::exception& error) {
  fail("{}: {}", (folder / "corpus_description.json").string(), error.what());
}

}  // namespace ingot::mlgo
