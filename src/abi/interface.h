#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "ingot/cuda_call.h"

// The C interface of a compiled model, which docs/interface.md describes. Programs and stored libraries rely
// on it, so it only grows.
namespace ingot::abi {

enum Status {
  kDone = 0,
  kCheckFailed = 1,
  kInvalidSizes = 2,
  kUnsupportedCpu = 3,
  kBoundPassed = 4,
  kNoDevice = 5,
  kDriverError = 6,
  kNoWeights = 7,
  kWrongBuffer = 8  // Only the C++ header checks buffers.
};

using Task = void (*)(void* job, size_t index);
using Executor = void (*)(void* context, size_t count, Task task, void* job);

// A function as C spells it.
struct Declaration {
  std::string_view result, suffix, parameters;

  std::string symbol(std::string_view model) const { return std::string(model).append("_").append(suffix); }
  std::string text(std::string_view model) const {
    return std::string(result)
        .append(" ")
        .append(symbol(model))
        .append("(")
        .append(parameters_for(model))
        .append(")");
  }
  // Each header has a name of its own for Executor.
  std::string parameters_for(std::string_view model) const {
    constexpr std::string_view kType = "Executor";
    std::string text(parameters);
    const size_t place = text.find(kType);
    return place == std::string::npos ? text
                                      : text.replace(place, kType.size(), std::string(model) + "_executor");
  }
};

template <class Signature>
struct Function : Declaration {
  using Pointer = Signature*;
};

#define INGOT_FUNCTION(result, suffix, ...) \
  Function<result(__VA_ARGS__)> {           \
    {                                       \
      #result, #suffix, #__VA_ARGS__        \
    }                                       \
  }

// clang-format off
inline constexpr auto kStateBytes = INGOT_FUNCTION(size_t, state_bytes, void);
inline constexpr auto kInitState = INGOT_FUNCTION(void, init_state, void* state, uint64_t seed);
inline constexpr auto kScratchBytes = INGOT_FUNCTION(size_t, scratch_bytes, const int64_t* dims);
inline constexpr auto kOutputShape = INGOT_FUNCTION(int, output_shape, const int64_t* dims, size_t index, int64_t* shape);
inline constexpr auto kManifest = INGOT_FUNCTION(const char*, manifest, void);
inline constexpr auto kRun = INGOT_FUNCTION(int, run, const int64_t* dims, const void* const* inputs,
                                            void* const* outputs, void* state, void* scratch);
// A library of an earlier release may lack these seven.
inline constexpr auto kFailedCheck = INGOT_FUNCTION(const char*, failed_check, const void* scratch, int64_t* row);
inline constexpr auto kEnableAmx = INGOT_FUNCTION(int, enable_amx, void);
inline constexpr auto kTaskCount = INGOT_FUNCTION(size_t, task_count, const int64_t* dims, size_t workers);
inline constexpr auto kScratchBytesParallel = INGOT_FUNCTION(size_t, scratch_bytes_parallel, const int64_t* dims, size_t workers);
inline constexpr auto kRunParallel = INGOT_FUNCTION(int, run_parallel, const int64_t* dims, const void* const* inputs,
                                                    void* const* outputs, void* state, void* scratch, size_t workers,
                                                    Executor executor, void* context);
inline constexpr auto kScratchBytesStrided = INGOT_FUNCTION(size_t, scratch_bytes_strided, const int64_t* dims);
inline constexpr auto kRunStrided = INGOT_FUNCTION(int, run_strided, const int64_t* dims, const ingot_strided* inputs,
                                                   const ingot_strided* outputs, void* state, void* scratch);
// Only if the size of an output depends on data.
inline constexpr auto kResultShape = INGOT_FUNCTION(int, result_shape, const int64_t* dims, const void* scratch, size_t index,
                                                    int64_t* shape);
// Only if the weights are in a file of their own.
inline constexpr auto kAttachWeights = INGOT_FUNCTION(int, attach_weights, const void* data, size_t bytes);
// Only in code compiled for a profile, and in no header.
inline constexpr auto kCounters = INGOT_FUNCTION(int64_t*, counters, void);
// With --device cuda. The first two are for users, and cuda.inc makes the others into what they call.
inline constexpr auto kCudaScratchBytes = INGOT_FUNCTION(size_t, cuda_scratch_bytes, const int64_t* dims);
inline constexpr auto kCudaFailedCheck = INGOT_FUNCTION(const char*, cuda_failed_check, uint64_t failure, int64_t* row);
inline constexpr auto kCudaCode = INGOT_FUNCTION(void, cuda_code, ingot_cuda_code* code);
inline constexpr auto kCudaEnqueue = INGOT_FUNCTION(int, cuda_enqueue, const ingot_cuda_call* call,
                                                    const ingot_cuda_launcher* launcher);
// clang-format on

#undef INGOT_FUNCTION

// Those of net.h.
inline constexpr Declaration kDeclared[] = {
    kStateBytes,  kInitState,           kScratchBytes, kOutputShape, kManifest,
    kRun,         kFailedCheck,         kEnableAmx,    kTaskCount,   kScratchBytesParallel,
    kRunParallel, kScratchBytesStrided, kRunStrided};
inline constexpr Declaration kDeclaredForCuda[] = {kCudaScratchBytes, kCudaFailedCheck, kCudaCode,
                                                   kCudaEnqueue};

}  // namespace ingot::abi
