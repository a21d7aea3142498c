#pragma once

#include <cstdint>

// Sizes past which a model is refused. docs/limits.md states them for users.
namespace ingot::limits {

inline constexpr int64_t kAxisSize = (int64_t{1} << 31) - 1;
inline constexpr int64_t kConstantBytes = int64_t{1} << 30;
// Those that stay in a model's files may be larger, and take so much in all.
inline constexpr int64_t kWeightBytes = int64_t{1} << 36;
// Code cannot reach more than that in its own object.
inline constexpr int64_t kBytesInObject = (int64_t{1} << 31) - (1 << 26);
// An import may compute kConstantBytes, and this many more for each byte of the model.
inline constexpr int64_t kComputedPerByte = 32;
inline constexpr int64_t kProtobufBytes = (int64_t{1} << 31) - 1;
inline constexpr int64_t kTfliteBytes = int64_t{1} << 32;
inline constexpr int64_t kTensorElements = int64_t{1} << 40;
inline constexpr int64_t kRank = 32;
inline constexpr int64_t kNodes = 2'000'000;
inline constexpr int64_t kCallDepth = 100;
inline constexpr int64_t kLoopDepth = 6;
// Of a loop that is unrolled because its shapes change from step to step.
inline constexpr int64_t kUnrolledSteps = 1024;
// Graphs in one object, where sizes decide a rank.
inline constexpr int kSizeCases = 8;
// Of a mask whose count of true elements becomes a size.
inline constexpr int64_t kMaskElements = int64_t{1} << 24;

// Each nests the steps that follow it one level deeper.
inline constexpr int kMeasuredSizes = 4096;
// The limit of a size from data for which the inputs' sizes give none. An op may add to it.
inline constexpr int64_t kDefaultSize = 4096;
// A forest's file, once it is unpacked.
inline constexpr int64_t kForestBytes = int64_t{1} << 32;
inline constexpr int64_t kForestNodes = int64_t{1} << 26;
inline constexpr int64_t kTreeDepth = 1000;
// How many times larger a tree may become when each shared subtree is copied for all its parents.
inline constexpr int64_t kCopiesOfNode = 64;
inline constexpr int64_t kForestSetBits = int64_t{1} << 30;
inline constexpr int64_t kFeatures = int64_t{1} << 24;
inline constexpr int64_t kForestOutputs = int64_t{1} << 16;

}  // namespace ingot::limits
