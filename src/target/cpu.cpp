#include "target/cpu.h"

#include <array>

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
    // name, architecture, LLVM's name and features, vector bytes, registers, FMA, rounding, halves, masks
    {"x86-64",    "x86_64",  "x86-64",    "",                         16, 16, false, false, false, false, {}},
    {"x86-64-v3", "x86_64",  "x86-64-v3", "",                         32, 16, true,  true,  true,  false, kLevel3},
    {"x86-64-v4", "x86_64",  "x86-64-v4", "+evex512,-prefer-256-bit", 64, 32, true,  true,  true,  true,  kLevel4},
    {"armv8-a",   "aarch64", "generic",   "+neon",                    16, 32, true,  true,  true,  false, {}},
    {"power8",    "powerpc64le", "pwr8",  "+vsx",                     16, 64, true,  true,  false, false, {}},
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

constexpr Cpu kArmWithDots = [] {
  Cpu cpu = kCpus[3];
  cpu.name = "armv8-a-dotprod";
  cpu.llvm_features = "+neon,+dotprod";
  cpu.has_byte_dot = true;
  cpu.variant_of = &kCpus[3];
  return cpu;
}();

}  // namespace

std::vector<const Cpu*> levels_of(std::string_view architecture) {
  std::vector<const Cpu*> cpus;
  for (const Cpu& cpu : kCpus) {
    if (cpu.architecture == architecture) cpus.push_back(&cpu);
  }
  return cpus;
}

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

Target with_byte_dots(Target target) {
  if (target.cpus.back() == kLevel4WithVnni.variant_of) target.cpus.push_back(&kLevel4WithVnni);
  // It is Linux that lets a program read the processor's features.
  if (target.cpus.back() == kArmWithDots.variant_of && target.is_linux) target.cpus.push_back(&kArmWithDots);
  return target;
}

Target with_amx(Target target) {
  if (target.cpus.back() == kLevel4WithAmx.variant_of && target.is_linux)
    target.cpus.push_back(&kLevel4WithAmx);
  return target;
}

}  // namespace ingot
