#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ir/scalar_op.h"
#include "ir/tensor.h"
#include "loops/sizes.h"

namespace ingot::loops {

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
  bool word = false;  // The load of a byte takes the next three as well, and gives an int32.
  std::optional<Tensor> literal;
  Index position;  // Of a load, along the tensor's axes. It is kept until layouts are chosen.

  bool is(ScalarOp wanted) const { return kind == Kind::Apply && op == wanted; }
  // Whether it is a function that takes dozens of instructions.
  bool is_maths() const { return kind == Kind::Apply && info_of(op).cost >= info_of(ScalarOp::Exp).cost; }
};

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

    bool operator==(const Lookup&) const = default;
  };
  struct Reduction {
    ScalarOp op;
    int term;
    int start = -1;  // An expression for the total to begin from, instead of the op's identity.

    bool operator==(const Reduction&) const = default;
  };
  struct Store {
    int buffer;
    Dim address;
    int value;
    Index position;  // As in Expr.
  };
  // A load or a store.
  struct Access {
    int buffer;
    DType dtype;
    Dim& address;
    Index& position;
    int load;  // The expression, or -1 for a store.
  };
  // A node of the model whose arithmetic is done here. `expr` is its result as the kernel was first built.
  struct Layer {
    std::string origin;
    int expr;
  };

  Mode mode = Mode::Plain;
  std::vector<Dim> loops;  // Index variables, outermost first.
  int parallel = 0;        // How many of the loops are parallel. The rest belong to the reduction.
  std::vector<Expr> exprs;
  std::vector<Lookup> lookups;
  std::optional<Reduction> reduction;
  // The contraction's factors are words of four bytes, the first unsigned and the second signed.
  bool byte_dots = false;
  bool decodes = false;  // The second factor is worked out from narrow weights.
  bool sparse = false;   // Many of the contraction's first factors are zero, and no second is infinite.
  std::vector<Store> stores;
  std::string origin;  // The chief of the layers.
  std::vector<Layer> layers;

  int loop_count() const { return static_cast<int>(loops.size()); }
  const std::string& name(int loop) const { return loops[loop].as_atom()->text; }
  const Dim& extent(int loop) const { return loops[loop].as_atom()->left; }
  LoopSet parallel_loops() const { return (LoopSet{1} << parallel) - 1; }

  int add(Expr expr);
  // Puts several expressions in the place of one. The last of them takes over its uses.
  void replace(int expr, const std::vector<Expr>& chain);
  // Visits every address and index.
  void for_each_index(const std::function<void(Dim&)>& visit);
  // Visits every load, and then every store.
  void for_each_access(const std::function<void(const Access&)>& visit);
  // What an expression is computed from: its operands and the lookups in its index.
  std::vector<int> inputs_of(int expr) const;
  std::vector<int> users_of(int expr) const;
  // The loops on which each expression depends.
  std::vector<LoopSet> dependences() const;
  // The loops on which the lookups in an index depend.
  LoopSet lookup_loops(const Dim& index, const std::vector<LoopSet>& dependences) const;
  // Which expressions are needed to compute the roots, not looking behind Total.
  std::vector<bool> needed_for(const std::vector<int>& roots) const;
  // Which expressions the reduction computes, and which the stores do.
  std::vector<bool> inside_reduction() const;
  std::vector<bool> in_epilogue() const;
  // Removes the expressions that no store and no check needs.
  void drop_unused();
  // Whether the reduction is a sum of products of two loads, of which one may be decoded.
  bool is_contraction() const;
  bool has_checks() const {
    return std::ranges::any_of(exprs, [](const Expr& expr) { return expr.is(ScalarOp::Check); });
  }
  // The number of its load, which for decoded weights is that of the codes.
  int factor_load(int side) const;
  const Expr& factor(int side) const { return exprs[factor_load(side)]; }
  const Expr& term() const { return exprs[reduction->term]; }
  bool looks_up(const Dim& index) const {
    return std::ranges::any_of(lookups,
                               [&](const Lookup& lookup) { return index.mentions(lookup.variable); });
  }
};

// Whether they compute the same, whatever they came from.
bool is_same(const Expr& a, const Expr& b);
bool is_same(const Kernel& a, const Kernel& b);
size_t hash_of(const Expr& expr);
size_t hash_of(const Kernel& kernel);

// An address that is a plain sum of multiples of loops, and reads no element twice.
struct Strided {
  std::vector<int> loops;
  Shape strides;
  Dim start;

  bool is_static(const Kernel& kernel) const;
};

std::optional<Strided> as_strided(const Kernel& kernel, const Dim& address);

}  // namespace ingot::loops
