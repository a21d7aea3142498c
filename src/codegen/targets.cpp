#include "codegen/targets.h"

#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/Triple.h>
#include <llvm/TargetParser/X86TargetParser.h>

#include <algorithm>

#include "support/error.h"

namespace ingot {
namespace {

std::vector<const Cpu*> cpus_of(const llvm::Triple& triple) {
  return levels_of(llvm::Triple::getArchTypeName(triple.getArch()));
}

}  // namespace

std::vector<const Cpu*> host_cpus() {
  std::vector<const Cpu*> cpus = cpus_of(llvm::Triple(llvm::sys::getProcessTriple()));
  std::erase_if(cpus, [](const Cpu* cpu) { return !host_has(cpu->needs); });
  return cpus;
}

Target target_for_processor(const std::string& triple, const std::string& processor,
                            const std::string& features) {
  Target target = make_target(triple, {});
  if (target.cpus.size() == 1) return target;
  if (processor == "native") return make_target(triple, {processor});
  const std::string name = processor == "generic" ? "x86-64" : processor;
  require(llvm::X86::parseArchX86(name, true) != llvm::X86::CK_None,
          "'{}' is no x86-64 processor that LLVM 19 knows", processor);
  const auto features_of = [](llvm::StringRef cpu) {
    llvm::SmallVector<llvm::StringRef> names;
    llvm::X86::getFeaturesForCPU(cpu, names);
    return names;
  };
  llvm::StringMap<bool> present;
  for (const llvm::StringRef feature : features_of(name)) present[feature] = true;
  llvm::SmallVector<llvm::StringRef> changes;
  llvm::StringRef(features).split(changes, ',', -1, false);
  for (llvm::StringRef change : changes) {
    const bool added = !change.consume_front("-");
    change.consume_front("+");
    present[change] = added;
    llvm::X86::updateImpliedFeatures(change, added, present);
  }
  const auto is_present = [&](llvm::StringRef feature) { return present[feature]; };
  while (target.cpus.size() > 1 &&
         !std::ranges::all_of(features_of(target.cpus.back()->llvm_name), is_present))
    target.cpus.pop_back();
  target.cpus = {target.cpus.back()};
  return target;
}

Target make_target(const std::string& triple_text, const std::vector<std::string>& cpu_names) {
  const llvm::Triple triple(
      llvm::Triple::normalize(triple_text.empty() ? llvm::sys::getProcessTriple() : triple_text));
  const std::vector<const Cpu*> known = cpus_of(triple);
  require(!known.empty() && triple.isOSBinFormatELF() && !triple.isX32(),
          "--target {}: Ingot writes ELF objects for x86_64, aarch64 and ppc64le, such as aarch64-linux-gnu",
          triple_text);
  Target target{triple.str(), cpu_names.empty() ? known : std::vector<const Cpu*>{}, known.front(),
                triple.isOSLinux()};
  for (const std::string& name : cpu_names) {
    const std::string_view wanted = name == "native" ? host_cpus().back()->name : std::string_view(name);
    const auto found = std::ranges::find(known, wanted, &Cpu::name);
    if (found == known.end()) {
      std::string names;
      for (const Cpu* cpu : known) names += fmt::format("{}{}", names.empty() ? "" : ", ", cpu->name);
      fail("--cpu {}: the levels of {} are {}", name, target.triple, names);
    }
    if (std::ranges::find(target.cpus, *found) == target.cpus.end()) target.cpus.push_back(*found);
  }
  std::ranges::sort(target.cpus);
  return target;
}

}  // namespace ingot
