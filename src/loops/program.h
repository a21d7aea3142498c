#pragma once

#include <cmath>
#include <set>
#include <variant>

#include "ir/graph.h"
#include "loops/kernel.h"
#include "loops/packed_trees.h"

namespace ingot::loops {

// A call with checks ends by writing two int64s to the start of its scratch: the number of the first check
// that failed, or kNoFailure, and the row in which it did, or -1.
inline constexpr int32_t kNoFailure = INT32_MAX;
// An int64 for each Measured step follows those two. Together they are the record, which is common buffer 0.
inline constexpr int kFirstMeasureSlot = 2;

struct Buffer {
  // A common buffer is scratch that lasts the whole call, such as what Chunking::before fills for all chunks.
  enum class Kind { Input, Output, State, Scratch, Common, Weights };
  Kind kind;
  int port = 0;                    // Which input, output, variable or common buffer.
  Dim offset;                      // In bytes, within the state, or once placed the scratch or the weights.
  Dim bytes;                       // Of a scratch or common buffer, at most.
  std::optional<Tensor> constant;  // Its contents, until they have a place in the weights.
  Shape shape;                     // Of a scratch tensor whose axes may lie in any order.
};

// For each of `rows` dense rows of keys, writes what the TopK primitive gives.
struct Selection {
  int keys, positions;
  DType key_type;
  Dim rows, length, k;
  std::string origin;

  bool operator==(const Selection&) const = default;
};

// For each of `rows` dense rows of keys, writes what the Forest primitive gives.
struct Walk {
  int keys, sums;
  Dim rows;
  std::shared_ptr<const PackedTrees> packed;
  std::vector<int> tables;  // Those of `packed`, and then any that a back end adds.
  int workspace = -1;       // A back end may add it.
  std::string origin;
};

// Runs a procedure on dense tensors of so many elements. The last is its result.
struct Invocation {
  Procedure procedure;
  std::vector<int> buffers;
  Shape sizes;
  std::vector<DType> dtypes;
  std::string origin;
};

struct Step;
using Steps = std::vector<Step>;

// A condition is a buffer that holds one bool.
struct Choice {
  int condition;
  Steps if_true, if_false;
};
struct Repetition {
  int condition;
  Steps body;
};

// Runs the body, with the axis bound to a slot of the record, if that is in [0, the axis's limit].
struct Measured {
  int record, slot;
  Dim axis;
  Steps body;
};

// Runs the body for strips of `length` that cover `extent`. The last one ends where the extent does.
struct Strips {
  Dim extent, length;
  std::string start;  // The axis that says where the current one starts.
  Steps body;
  std::set<int> private_buffers;  // These hold one strip at a time.
  bool has_far_weights = false;   // They are too many to stay in the cache from one strip to the next.

  Dim count() const { return ceil_div(extent, max(length, 1)); }
};

struct Step : std::variant<Kernel, Selection, Walk, Invocation, Choice, Repetition, Measured, Strips> {
  using variant::variant;
};

struct Routine {
  std::vector<Buffer> buffers;
  Steps steps;

  int add_buffer(Buffer buffer) {
    buffers.push_back(std::move(buffer));
    return static_cast<int>(buffers.size()) - 1;
  }
};

struct Port {
  std::string name;
  Type type;
  std::vector<std::string> features;  // The names along its last axis, if it has any.
};

// How a batch of independent rows is walked: `full` takes up to `rows` at a time, and `single` a lone row.
struct Chunking {
  Dim axis;
  Dim rows;        // It may depend on the other axes.
  Routine before;  // What needs no row, and so runs once.
  Routine single;
  std::optional<Routine> full;  // Absent if `rows` is 1.
  bool positional = false;      // As in RowProof.
};

// What a model computes, as loop nests over buffers. It says nothing of how a machine runs them.
struct Program {
  struct StateSlot {
    int64_t offset;
    Tensor initial;
    bool seeded;
  };

  std::vector<Port> inputs, outputs;
  std::vector<Dim> axes;
  std::vector<Condition> conditions;
  std::vector<std::string> checks;  // The failure_text() of each, by the number that kernels report.
  std::set<int> bound_checks;       // Those that give status 4.
  std::vector<Dim> measures;        // The axis of each slot from kFirstMeasureSlot on.
  std::optional<Chunking> chunking;
  std::string why_not_chunked;  // Empty unless an input starts with a run-time axis whose rows interact.
  Routine once;                 // What is not chunked. It runs last, since it writes the state.
  std::vector<StateSlot> state;
  int64_t state_bytes = 0;

  // In the order in which they run, with the routine for full chunks before that for a lone row.
  std::vector<const Routine*> routines() const;
  std::vector<Routine*> routines();
  bool takes_rows(const Routine* routine) const {
    return chunking && (routine == &chunking->single || routine == full_chunks());
  }
  const Routine* full_chunks() const { return chunking && chunking->full ? &*chunking->full : nullptr; }
  int64_t record_bytes() const { return 8 * (kFirstMeasureSlot + std::ssize(measures)); }
  bool has_measured_outputs() const;
  // Adds the measured axes from the record of a call. Those that it did not reach are within their limits
  // too.
  AxisSizes with_measured(AxisSizes sizes, const void* record) const;
  bool any_kernel(const std::function<bool(const Kernel&)>& test) const;
};

// The lists of steps directly inside a step.
std::vector<const Steps*> lists_in(const Step& step);
// Visits each step, control flow before what is inside it.
void for_each_step(const Steps& steps, const std::function<void(const Step&)>& visit);
// Visits each list of steps, the inner ones first, with the number of loops around it.
void for_each_list(Steps& steps, const std::function<void(Steps&, int)>& visit, int depth = 0);
// Visits each kernel, in that order.
void for_each_kernel(Steps& steps, const std::function<void(Kernel&)>& visit);
// A guess at how often steps inside so many loops run.
inline double typical_calls(int depth) { return std::pow(32, depth); }
// The buffers that a step itself reads, and all that it touches.
std::vector<int> buffers_read_by(const Step& step);
std::vector<int> buffers_of(const Step& step);
// All that the steps touch, with those inside them.
std::set<int> buffers_in(const Steps& steps);

}  // namespace ingot::loops
