#include "codegen/cpu.h"

#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/Triple.h>
#include <llvm/TargetParser/X86TargetParser.h>

#include <algorithm>

#include "support/error.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace ingot {
namespace {

// SSE3, SSSE3, FMA, CX16, SSE4.1, SSE4.2, MOVBE, POPCNT, OSXSAVE, AVX, F16C; BMI1, AVX2, BMI2; LAHF, LZCNT.
constexpr X86Features kLevel3{
    .leaf1_ecx = 0x38d83201, .leaf7_ebx = 0x128, .extended1_ecx = 0x21, .xcr0 = 0x6};
// Also AVX-512 F, DQ, CD, BW and VL.
constexpr X86Features kLevel4{
    .leaf1_ecx = 0x38d83201, .leaf7_ebx = 0xd0030128, .extended1_ecx = 0x21, .xcr0 = 0xe6};

// clang-format off
constexpr Cpu kCpus[] = {
    // name, architecture, LLVM's name and features, vector bytes, registers, FMA, rounding, masks
    {"x86-64",    "x86_64",  "x86-64",    "",                         16, 16, false, false, false, {}},
    {"x86-64-v3", "x86_64",  "x86-64-v3", "",                         32, 16, true,  true,  false, kLevel3},
    {"x86-64-v4", "x86_64",  "x86-64-v4", "+evex512,-prefer-256-bit", 64, 32, true,  true,  true,  kLevel4},
    {"armv8-a",   "aarch64", "generic",   "+neon",                    16, 32, true,  true,  false, {}},
    {"power8",    "powerpc64le", "pwr8",  "+vsx",                     16, 64, true,  true,  false, {}},
};
// clang-format on

constexpr Cpu kLevel4WithVnni = [] {
  Cpu cpu = kCpus[2];
  cpu.name = "x86-64-v4-vnni";
  cpu.llvm_features = "+evex512,-prefer-256-bit,+avx512vnni";
  cpu.needs.leaf7_ecx = 1 << 11;
  cpu.has_byte_dot = true;
  cpu.variant_of = &kCpus[2];
  return cpu;
}();

constexpr Cpu kLevel4WithAmx = [] {
  Cpu cpu = kLevel4WithVnni;
  cpu.name = "x86-64-v4-amx";
  cpu.llvm_features = "+evex512,-prefer-256-bit,+avx512vnni,+amx-tile,+amx-int8";
  cpu.needs.leaf7_edx = 3 << 24;
  cpu.needs.xcr0 |= 3 << 17;
  cpu.has_amx = true;
  cpu.variant_of = &kLevel4WithVnni;
  return cpu;
}();

bool host_has([[maybe_unused]] const X86Features& needs) {
#if defined(__x86_64__)
  const auto report = [](unsigned leaf) {
    std::array<unsigned, 4> words{};
    __get_cpuid_count(leaf, 0, words.data(), &words[1], &words[2], &words[3]);
    return words;
  };
  const auto has = [](uint32_t found, uint32_t wanted) { return (found & wanted) == wanted; };
  if (!has(report(1)[2], needs.leaf1_ecx)) return false;
  uint32_t xcr0 = 0;
  if (needs.xcr0) asm("xgetbv" : "=a"(xcr0) : "c"(0) : "edx");
  return has(xcr0, needs.xcr0) && has(report(7)[1], needs.leaf7_ebx) && has(report(7)[2], needs.leaf7_ecx) &&
         has(report(7)[3], needs.leaf7_edx) && has(report(0x80000001)[2], needs.extended1_ecx);
#else
  return true;
#endif
}

std::vector<const Cpu*> cpus_of(const llvm::Triple& triple) {
  std::vector<const Cpu*> cpus;
  for (const Cpu& cpu : kCpus) {
    if (cpu.architecture == std::string_view(llvm::Triple::getArchTypeName(triple.getArch())))
      cpus.push_back(&cpu);
  }
  return cpus;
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

Target with_byte_dots(Target target) {
  if (target.cpus.back() == kLevel4WithVnni.variant_of) target.cpus.push_back(&kLevel4WithVnni);
  return target;
}

Target with_amx(Target target) {
  if (target.cpus.back() == kLevel4WithAmx.variant_of && llvm::Triple(target.triple).isOSLinux())
    target.cpus.push_back(&kLevel4WithAmx);
  return target;
}

Target make_target(const std::string& triple_text, const std::vector<std::string>& cpu_names) {
  const llvm::Triple triple(
      llvm::Triple::normalize(triple_text.empty() ? llvm::sys::getProcessTriple() : triple_text));
  const std::vector<const Cpu*> known = cpus_of(triple);
  require(!known.empty() && triple.isOSBinFormatELF() && !triple.isX32(),
          "--target {}: Ingot writes ELF objects for x86_64, aarch64 and ppc64le, such as aarch64-linux-gnu",
          triple_text);
  Target target{triple.str(), cpu_names.empty() ? known : std::vector<const Cpu*>{}, known.front()};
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
