#include "training/command_line.h"

#include <llvm/Support/CommandLine.h>
#include <llvm/Support/StringSaver.h>

#include <set>

namespace ingot::training {

Words words_of(std::string_view command) {
  llvm::BumpPtrAllocator memory;
  llvm::StringSaver saver(memory);
  llvm::SmallVector<const char*> words;
  llvm::cl::TokenizeGNUCommandLine(command, saver, words);
  return {words.begin(), words.end()};
}

Words without_build_files(const Words& arguments) {
  // The value follows either an equals sign or as the next word.
  static const std::set<std::string_view> kFlags{"-o",
                                                 "-MT",
                                                 "-dependency-file",
                                                 "-dependency-dot",
                                                 "-module-dependency-dir",
                                                 "-header-include-file",
                                                 "-split-dwarf-file",
                                                 "-split-dwarf-output",
                                                 "-coverage-notes-file",
                                                 "-serialize-diagnostic-file",
                                                 "-diagnostic-log-file",
                                                 "-opt-record-file",
                                                 "-stack-usage-file",
                                                 "-stats-file",
                                                 "-ftime-trace",
                                                 "-fmodule-output",
                                                 "-fthinlto-index",
                                                 "--warning-suppression-mappings"};
  Words kept;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string flag = arguments[i].substr(0, arguments[i].find('='));
    if (kFlags.contains(flag)) {
      i += flag == arguments[i];
    } else {
      kept.push_back(arguments[i]);
    }
  }
  return kept;
}

}  // namespace ingot::training
