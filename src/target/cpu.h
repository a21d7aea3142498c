#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ingot {

// Bits that must be set in what the x86 instructions cpuid and xgetbv report.
struct X86Features {
  uint32_t leaf1_ecx = 0, leaf7_ebx = 0, leaf7_ecx = 0, leaf7_edx = 0, extended1_ecx = 0, xcr0 = 0;
};

// The facts about one level of an architecture from which kernels are shaped.
struct Cpu {
  std::string_view name;
  std::string_view architecture;
  std::string_view llvm_name;
  std::string_view llvm_features;
  int vector_bytes;
  int registers;
  bool has_fma;
  bool has_rounding;     // Floor and round are instructions.
  bool converts_halves;  // So are conversions between float16 and float32.
  bool has_masks;        // Any load or store can skip lanes at no cost.
  X86Features needs;
  bool has_byte_dot = false;
  bool has_amx = false;
  // The level to which this adds one of those two. They share the kernels that have no use for it.
  const Cpu* variant_of = nullptr;

  // Whether its quickest way with bytes is pmaddubsw, which adds two products in an int16 that can saturate.
  bool pairs_bytes() const { return architecture == "x86_64" && vector_bytes > 16 && !has_byte_dot; }
};

struct Target {
  std::string triple;
  std::vector<const Cpu*> cpus;  // The most capable last.
  const Cpu* baseline;           // What every machine of the architecture can run.
  bool is_linux;
};

// The least capable first. The architecture has LLVM's name.
std::vector<const Cpu*> levels_of(std::string_view architecture);
bool host_has(const X86Features& needs);

// Adds the variants of the target's levels that multiply bytes in one instruction. They pay only in quantised
// models.
Target with_byte_dots(Target target);
// Adds to those the variant that multiplies matrices of bytes, where the system is known to allow it.
Target with_amx(Target target);

}  // namespace ingot
