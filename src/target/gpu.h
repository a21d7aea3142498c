#pragma once

#include "target/cpu.h"

// What is known of NVIDIA's GPUs. One text of PTX serves them all.
namespace ingot::gpu {

inline constexpr int kWarp = 32;
inline constexpr int kWidestAccess = 16;  // In bytes, of one thread.
inline constexpr int kRegistersOfProcessor = 65536;
inline constexpr int kMostResidentThreads = 1024;  // On a processor of every device.
inline constexpr int kMostRegisters = 255;         // Of one thread.
inline constexpr int64_t kMostBlocksAlongY = 65535;
// Of a kernel's parameters. More than the first takes PTX 8.1.
inline constexpr int64_t kPlainParameterBytes = 4096;
inline constexpr int64_t kMostParameterBytes = 32764;
// The shared memory that a block can have on every device from sm_75 on, and on the largest.
inline constexpr int64_t kPortableSharedBytes = 64 << 10;
inline constexpr int64_t kMostSharedBytes = 227 << 10;

// To the code for scalar ops and maths functions, a thread is a CPU with one lane.
inline constexpr Cpu kThread{"sm_75", "nvptx64", "sm_75", "", 4, kMostRegisters, true, true, true, false, {}};

// The cost model's device, an H100. Times are in cycles, at 1.75 GHz.
struct Device {
  int64_t processors = 132;
  int64_t threads_of_processor = 2048;
  double schedulers = 4;  // Each issues one instruction of a warp in a cycle.
  double launch = 4500;
  double barrier = 40;
  double shuffle = 30;
  double shared_latency = 35;
  double global_latency = 330;
  double bytes_in_cycle = 32;      // From the second-level cache to one processor.
  double far_bytes_in_cycle = 12;  // Its share of the memory's rate, when all are busy.
};
inline constexpr Device kDevice;

}  // namespace ingot::gpu
