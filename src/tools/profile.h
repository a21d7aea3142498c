#pragma once

#include "driver/compile.h"

namespace ingot {

// Of one call, which on a GPU takes one stream.
struct CallTime {
  std::string cpu;  // Its level, or the name of the GPU.
  AxisSizes sizes;
  double best_microseconds, median_microseconds;
  std::string failure;  // A check that fails on these inputs, where that can end a call early.
};

CallTime time_call(const Compiled& compiled, const Target& target, const std::vector<Tensor>& inputs,
                   int threads);

struct KernelProfile {
  std::string layer;
  std::vector<std::string> fused;  // All the layers whose arithmetic it does, in order.
  std::string loops;
  int64_t calls;
  double microseconds;  // For all calls.
  double gflops;
  // For one call, with each element counted once.
  int64_t weight_bytes, read_bytes, written_bytes;
};

// Shares out the time of a call by each kernel's least time in a copy of the code that counts cycles.
std::vector<KernelProfile> profile_kernels(Graph graph, CompileOptions options,
                                           const std::vector<Tensor>& inputs, double microseconds);

}  // namespace ingot
