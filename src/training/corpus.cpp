#include "training/corpus.h"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Support/MemoryBuffer.h>

#include <nlohmann/json.hpp>

#include "support/error.h"
#include "support/file.h"
#include "support/text.h"
#include "training/command_line.h"

namespace ingot::training {

std::vector<Module> read_corpus(const std::filesystem::path& description) try {
  const auto corpus = nlohmann::json::parse(File(description).contents());
  std::vector<Module> modules;
  for (const std::string& name : corpus.at("modules").get<Words>()) {
    const std::string stem = std::filesystem::absolute(description).parent_path() / name;
    Module& module = modules.emplace_back(Module{.name = name, .inputs = {stem + ".bc"}});
    try {
      module.arguments = without_build_files(corpus.contains("global_command_override")
                                                 ? corpus["global_command_override"].get<Words>()
                                                 : split(File(stem + ".cmd").contents(), '\0'));
    } catch (const Error& error) {
      module.failure = error.what();
    }
    module.arguments.insert(module.arguments.end(), {"-x", "ir", module.inputs[0]});
    if (!corpus.value("has_thinlto", false)) continue;
    const std::string index = module.inputs.emplace_back(stem + ".thinlto.bc");
    module.arguments.insert(module.arguments.end(),
                            {"-fthinlto-index=" + index, "-mllvm", "-thinlto-assume-merged"});
  }
  return modules;
} catch (const nlohmann::json::exception& error) {
  fail("{}: {}", description.string(), error.what());
}

int version_of_bitcode(const Module& module) {
  const auto file = llvm::MemoryBuffer::getFile(module.inputs[0].native());
  if (!file) return 0;
  const std::string producer = llvm::expectedToOptional(llvm::getBitcodeProducerString(**file)).value_or("");
  return producer.starts_with("LLVM") ? static_cast<int>(std::strtol(&producer[4], nullptr, 10)) : 0;
}

}  // namespace ingot::training
