#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ir/scalar_op.h"
#include "ir/tensor.h"

namespace ingot::plan {

using Index = std::vector<Dim>;

// One step in the calculation of a kernel's element. It refers to earlier ones by their place in
// Kernel::exprs.
struct Expr {
  enum class Kind {
    Literal,
    Index,  // The value of `index`.
    Load,   // The element of `buffer` at `index`.
    Apply,
    Total,  // The result of the kernel's reduction.
  };
  Kind kind;
  DType dtype;
  ScalarOp op = ScalarOp::Add;
  std::vector<int> operands;
  Dim index;
  int buffer = -1;
  bool padded = false;  // The load may read a whole vector even where the loop ends sooner.
  bool word = false;    // The load of a byte takes the next three as well, and gives an int32.
  std::optional<Tensor> literal;
  Index position;  // Of a load, along the tensor's axes. It is kept until layouts are chosen.

  bool is(ScalarOp wanted) const { return kind == Kind::Apply && op == wanted; }
  // Whether it is a function that takes dozens of instructions.
  bool is_maths() const { return kind == Kind::Apply && info_of(op).cost >= info_of(ScalarOp::Exp).cost; }
};

// Up to this stride it is cheaper to load everything and pick than to load each lane.
inline constexpr int64_t kWidestShuffledStride = 4;
inline constexpr int kTransposedColumns = 4;

// A set of a kernel's loops, one bit each.
using LoopSet = uint64_t;
inline bool has(LoopSet set, int loop) { return loop >= 0 && (set >> loop & 1); }

// A nest of loops that computes tensors. Every operation that fusion merges is one expression, and every
// transpose, slice, window or broadcast is only arithmetic in an address:
//
//     for each position of the parallel loops:
//       total = the reduction of exprs[term] over the other loops
//       for each store: buffer[address] = exprs[value]
//
// A position may load what it overwrites, and gets the old value.
struct Kernel {
  enum class Mode {
    Plain,
    Running,  // Stores at each step of the reduction.
    Update,   // Reads what it stores, at addresses that may repeat: positions that differ in a lookup go in
              // order.
  };
  // An index variable whose value is an int64 expression: how a gather gets into an address.
  struct Lookup {
    std::string variable;
    int expr;
  };
  struct Reduction {
    ScalarOp op;
    int term;
    int start = -1;  // An expression for the total to begin from, instead of the op's identity.
  };
  struct Store {
    int buffer;
    Dim address;
    int value;
    Index position;  // As in Expr.
  };
  // A node of the model whose arithmetic is done here. `expr` is its result as the kernel was first built.
  struct Layer {
    std::string origin;
    int expr;
  };

  Mode mode = Mode::Plain;
  std::vector<Dim> loops;  // Index variables, outermost first.
  int parallel = 0;        // How many of the loops are parallel. The rest belong to the reduction.
  int vector_loop = -1;    // The loop whose positions fill a vector's lanes.
  std::vector<Expr> exprs;
  std::vector<Lookup> lookups;
  std::optional<Reduction> reduction;
  bool byte_dots =
      false;  // The contraction's factors are words of four bytes, the first unsigned and the second signed.
  bool skips_zeros = false;  // Many of the contraction's first factors are zero, and no second is infinite.
  bool far_weights = false;  // Its weights are not in the second-level cache when it starts.
  std::vector<Store> stores;
  std::string origin;  // The chief of the layers.
  std::vector<Layer> layers;

  int loop_count() const { return static_cast<int>(loops.size()); }
  const std::string& name(int loop) const { return loops[loop].as_atom()->text; }
  const Dim& extent(int loop) const { return loops[loop].as_atom()->left; }
  LoopSet parallel_loops() const { return (LoopSet{1} << parallel) - 1; }

  int add(Expr expr);
  // Visits every address and index.
  void for_each_index(const std::function<void(Dim&)>& visit);
  // What an expression is computed from: its operands and the lookups in its index.
  std::vector<int> inputs_of(int expr) const;
  std::vector<int> users_of(int expr) const;
  // The loops on which each expression depends.
  std::vector<LoopSet> dependences() const;
  // The loops on which the lookups in an index depend.
  LoopSet lookup_loops(const Dim& index, const std::vector<LoopSet>& dependences) const;
  // Which expressions are needed to compute `root`, not looking behind Total.
  std::vector<bool> needed_for(const std::vector<int>& roots) const;
  // Which expressions the reduction computes, and which the stores do.
  std::vector<bool> inside_reduction() const;
  std::vector<bool> in_epilogue() const;
  // Removes the expressions that no store and no check needs.
  void drop_unused();
  // A loop along which an address is contiguous while lanes along `lane_loop` stride through it, so
  // that blocks can be loaded and transposed in registers. -1 if there is none.
  int transposing_loop(const Dim& address, int lane_loop) const;
  // Whether the reduction is a sum of products of two loads.
  bool is_contraction() const;
  bool has_checks() const {
    return std::ranges::any_of(exprs, [](const Expr& expr) { return expr.is(ScalarOp::Check); });
  }
  const Expr& factor(int side) const { return exprs[exprs[reduction->term].operands[side]]; }

  std::string text() const;
};

// An address that is a plain sum of multiples of loops, and reads no element twice.
struct Strided {
  std::vector<int> loops;
  Shape strides;
  Dim start;

  bool is_static(const Kernel& kernel) const;
};

std::optional<Strided> as_strided(const Kernel& kernel, const Dim& address);

// A typical value of a size, for choosing among ways to compute.
int64_t estimate(const Dim& size);
// The size when a tile of the batch has all its rows, or more if a shorter tile can make it larger.
Dim in_full_tile(const Dim& size);
// Whether a size depends on the model's run-time axes, and small values of those bring it below `length`.
bool may_be_shorter_than(const Dim& size, int64_t length);

}  // namespace ingot::plan
