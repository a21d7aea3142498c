#pragma once

#include "loops/lower.h"
#include "schedule/gpu/tiling.h"
#include "schedule/weights.h"

namespace ingot::gpu {

struct Phase;
using Phases = std::vector<Phase>;

// A step of the program, as the threads of a block take it.
struct Phase {
  Step step;  // The lists of control flow are in `inner` instead, and each ends with a barrier.
  std::vector<Phases> inner;
  Tiling tiling;
  bool waits = false;  // At a barrier, before it starts.
};

// A block's stretch of a loop that all the phases of a part have.
struct Slice {
  Dim number;  // An index variable.
  Dim length;  // A constant, or a variable whose value is `left`, where that is less than its limit.
  Dim left;
};

// Phases that need nothing from the other blocks of their launch.
struct Part {
  Phases phases;
  std::vector<Slice> slices;      // The outermost first.
  Dim blocks = 1;                 // For each chunk.
  bool is_spread = false;         // It has one phase, whose tiles are dealt out among the blocks.
  std::map<int, int64_t> shared;  // The offsets of the buffers that lie in shared memory.
  int64_t workspace = 0;          // The offset there of what a tiling needs for itself.
  int64_t shared_bytes = 0;
};

struct Launch {
  std::vector<Part> parts;  // They run side by side.
  int threads = 0;
  int registers = 0;  // A guess, for one thread.

  Dim blocks() const;
  int64_t shared_bytes() const;
  // The blocks for which the assembler must leave registers on a processor.
  int resident_blocks() const;
};

// One way to run a routine. Each chunk that is under way has a slot of scratch.
struct Course {
  int64_t rows = 0;  // In a chunk, or 0 if the routine takes none.
  int64_t least_batch = 0;
  // One block takes a chunk through the only launch, and then another if there are fewer slots than chunks.
  // Otherwise the launches are repeated until all chunks have had a slot.
  bool is_whole = false;
  std::vector<Buffer> buffers;
  std::vector<Launch> launches;
  Dim slot_bytes;
  Dim most_slots = 1;

  int64_t shared_bytes() const;
  // Which calls take it.
  std::string text() const;
  bool reuses_slots() const { return is_whole && rows > 0 && slot_bytes != 0; }
};

// Every choice for a GPU.
struct Plan {
  Program program;  // Without its routines.
  Course before;
  // A call takes the last whose least batch it has, and for which the device has the shared memory.
  std::vector<Course> chunked;
  Course once;
  Weights weights;
  Dim common_bytes;  // At the start of the scratch. The slots follow.

  std::vector<const Course*> courses() const;
  // So that a vector at the end of any tensor can be loaded whole.
  static constexpr int64_t kBytesAfterWeights = 4096;
};

loops::Preferences preferences();

struct PlanOptions {
  bool reproducible = false;
  Extents typical_batches{1, 64, 1024, 131072};  // Rising. Each may get a course of its own.
};

Plan make_plan(Program program, const PlanOptions& options);

// Throws an InternalError.
void verify(const Plan& plan);
std::string to_string(const Plan& plan);

// Visits each phase, control flow before what is inside it.
void for_each_phase(const Phases& phases, const std::function<void(const Phase&)>& visit);

}  // namespace ingot::gpu
