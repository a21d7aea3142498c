#pragma once

#include <string>
#include <variant>
#include <vector>

#include "ir/scalar_op.h"
#include "ir/tensor.h"
#include "ir/trees.h"
#include "procedures/procedure.h"

// The primitives that every source op lowers to. Each has a shape rule, a plain evaluation and a text for its
// attributes; the three are defined together under primitives/.
namespace ingot {

struct Type {
  DType dtype;
  Shape shape;

  int rank() const { return static_cast<int>(shape.size()); }
  std::string text() const { return fmt::format("{}{}", dtype, shape); }
  bool operator==(const Type&) const = default;
};

struct Evaluation {
  const std::vector<Tensor>& operands;
  DType dtype;    // Of the result: float64 where the evaluator widens float32.
  Extents shape;  // Of the result.
  const AxisSizes& sizes;
  bool& failed;  // Set when a Check fails.
};

// A graph's input or state, or a value that a loop carries.
struct Parameter {
  static constexpr std::string_view kName = "parameter";
  Type type;
  std::string input_name;  // Empty unless it is an input.

  Type infer(const std::vector<Type>& operands) const;
  Tensor evaluate(const Evaluation& context) const;
  std::string attributes() const;
  bool operator==(const Parameter&) const = default;
};

struct Constant {
  static constexpr std::string_view kName = "constant";
  Tensor value;

  Type infer(const std::vector<Type>& operands) const;
  Tensor evaluate(const Evaluation& context) const;
  std::string attributes() const;
  bool operator==(const Constant& other) const { return value.is_identical(other.value); }
};

// A small integer tensor whose elements depend on run-time axes.
struct Sizes {
  static constexpr std::string_view kName = "sizes";
  DType dtype;
  Extents shape;
  std::vector<Dim> elements;

  Type infer(const std::vector<Type>& operands) const;
  Tensor evaluate(const Evaluation& context) const;
  std::string attributes() const;
  bool operator==(const Sizes&) const = default;
};

// 0, 1, ..., extent - 1.
struct Iota {
  static constexpr std::string_view kName = "iota";
  DType dtype;
  Dim extent;

  Type infer(const std::vector<Type>& operands) const;
  Tensor evaluate(const Evaluation& context) const;
  std::string attributes() const;
  bool operator==(const Iota&) const = default;
};

// All operands have one shape.
struct Elementwise {
  static constexpr std::string_view kName = "elementwise";
  ScalarOp op;
  DType from = DType::F32, to = DType::F32;  // For Cast and Bitcast.

  Type infer(const std::vector<Type>& operands) const;
  Tensor evaluate(const Evaluation& context) const;
  std::string attributes() const;
  bool operator==(const Elementwise&) const = default;
};

struct Reshape {
  static constexpr std::string_view kName = "reshape";
  Shape shape;

  Type infer(const std::vector<Type>& operands) const;
  Tensor evaluate(const Evaluation& context) const;
  std::string attributes() const;
  bool operator==(const Reshape&) const = default;
};

// Reads the operand at a position that is affine in the result's: a transpose, broadcast, slice, reversal or
// sliding window, or several at once. Position i of a result axis adds step * i along its source axis.
struct View {
  static constexpr std::string_view kName = "view";
  static constexpr int kRepeat = -1;  // The source of a broadcast axis.
  struct Axis {
    Dim extent;
    int source = kRepeat;
    int64_t step = 1;

    bool operator==(const Axis&) const = default;
  };
  std::vector<Axis> axes;
  std::vector<Dim> starts;  // One for each axis of the operand.

  static View identity(const Shape& shape);
  // Whether it may read some element more than once.
  bool repeats() const;
  Shape shape() const;

  Type infer(const std::vector<Type>& operands) const;
  Tensor evaluate(const Evaluation& context) const;
  std::string attributes() const;
  bool operator==(const View&) const = default;
};

// Padding is a Concat with broadcast values.
struct Concat {
  static constexpr std::string_view kName = "concat";
  int axis;

  Type infer(const std::vector<Type>& operands) const;
  Tensor evaluate(const Evaluation& context) const;
  std::string attributes() const;
  bool operator==(const Concat&) const = default;
};

// Combines along the axes, which leave the shape. The op is Add, Mul, Max or Min.
struct Reduce {
  static constexpr std::string_view kName = "reduce";
  ScalarOp op;
  Axes axes;  // Ascending.

  Type infer(const std::vector<Type>& operands) const;
  Tensor evaluate(const Evaluation& context) const;
  std::string attributes() const;
  bool operator==(const Reduce&) const = default;
};

// A running Reduce that includes the current element.
struct Scan {
  static constexpr std::string_view kName = "scan";
  ScalarOp op;
  int axis;

  Type infer(const std::vector<Type>& operands) const;
  Tensor evaluate(const Evaluation& context) const;
  std::string attributes() const;
  bool operator==(const Scan&) const = default;
};

// A sum of products, as in einsum. Each operand axis has a label: labels below `rank` are the result's axes,
// and the others are summed over. A convolution is the Contract of a sliding-window View.
// The operands have one type, except that uint8 by int8 gives int32.
struct Contract {
  static constexpr std::string_view kName = "contract";
  std::array<Axes, 2> labels;
  int rank;

  // The extent of every label.
  Shape label_extents(const Shape& left, const Shape& right) const;

  Type infer(const std::vector<Type>& operands) const;
  Tensor evaluate(const Evaluation& context) const;
  std::string attributes() const;
  bool operator==(const Contract&) const = default;
};

// (data, index...). With data [B.., P.., I.., S..] and one index tensor [B.., J..] for each axis of I, the
// result is [B.., P.., J.., S..]. B has batch_rank axes and I starts at `axis`. Indices are clamped; empty
// data gives zeros.
struct Gather {
  static constexpr std::string_view kName = "gather";
  int axis;
  int batch_rank;

  Type infer(const std::vector<Type>& operands) const;
  Tensor evaluate(const Evaluation& context) const;
  std::string attributes() const;
  bool operator==(const Gather&) const = default;
};

// (data, updates, index...). The reverse of Gather: in row-major order, each update replaces or is combined
// with the element that Gather would read. Updates whose index is out of range are dropped.
struct Scatter {
  static constexpr std::string_view kName = "scatter";
  Gather layout;
  std::optional<ScalarOp> combine;

  Type infer(const std::vector<Type>& operands) const;
  Tensor evaluate(const Evaluation& context) const;
  std::string attributes() const;
  bool operator==(const Scatter&) const = default;
};

// The int32 positions of the k greatest signed integers along the last axis: greatest first, and of equals
// the earliest first.
struct TopK {
  static constexpr std::string_view kName = "top_k";
  Dim k;

  Type infer(const std::vector<Type>& operands) const;
  Tensor evaluate(const Evaluation& context) const;
  std::string attributes() const;
  bool operator==(const TopK&) const = default;
};

// (keys [rows, columns]). For each row, the sums of the leaves that its keys lead to. Each code must be below
// its column's count.
struct Forest {
  static constexpr std::string_view kName = "forest";
  std::shared_ptr<const Trees> trees;

  Type infer(const std::vector<Type>& operands) const;
  Tensor evaluate(const Evaluation& context) const;
  std::string attributes() const;
  bool operator==(const Forest&) const = default;
};

// Runs one of the functions in procedures/, on dense tensors of integers or strings.
struct Procedure {
  static constexpr std::string_view kName = "procedure";
  procedures::Name name;
  Type type;

  // Its result holds pointers into its first operand.
  bool points_into_operand() const { return type.dtype == DType::String; }

  Type infer(const std::vector<Type>& operands) const;
  Tensor evaluate(const Evaluation& context) const;
  std::string attributes() const;
  bool operator==(const Procedure&) const = default;
};

// Gives a measured axis the value of its int64 operand. If that is negative or past the axis's limit, the
// rest of the region does not run, and its results mean nothing; a Check before it tells why. An axis that is
// 0 makes it a guard, which is kept although nothing mentions it.
struct Measure {
  static constexpr std::string_view kName = "measure";
  Dim axis;

  bool is_guard() const { return axis.is_constant(); }

  Type infer(const std::vector<Type>& operands) const;
  Tensor evaluate(const Evaluation& context) const;
  std::string attributes() const;
  bool operator==(const Measure&) const = default;
};

// Makes the call's status 1 unless every element of its bool operand is true. Nothing reads its result, but
// it runs whenever its region does. No other node relies on it: each has a result for any operands.
struct Check {
  static constexpr std::string_view kName = "check";
  std::string cause;      // What a false element means, as in "an index is out of range".
  bool is_bound = false;  // The inputs are good, but need more room than was compiled in. The status is 4.

  Type infer(const std::vector<Type>& operands) const;
  Tensor evaluate(const Evaluation& context) const;
  std::string attributes() const;
  bool operator==(const Check&) const = default;
};

// (condition). Gives the results of its first region if the condition holds, or else those of its second.
struct If {
  static constexpr std::string_view kName = "if";
  bool operator==(const If&) const = default;
};

// (carried...). While the first carried value is true, its region maps the carried values to their
// successors.
struct Loop {
  static constexpr std::string_view kName = "loop";
  bool operator==(const Loop&) const = default;
};

using Primitive =
    std::variant<Parameter, Constant, Sizes, Iota, Elementwise, Reshape, View, Concat, Reduce, Scan, Contract,
                 Gather, Scatter, TopK, Forest, Procedure, Measure, Check, If, Loop>;

// The scalar that leaves a Reduce by `op` unchanged.
Tensor identity_of(ScalarOp op, DType dtype);
// Combines the element of `terms` at one offset into that of `totals` at another.
void accumulate(ScalarOp op, Tensor& totals, int64_t total, const Tensor& terms, int64_t term);

// These apply to every primitive but If and Loop, which have regions.
Type infer(const Primitive& primitive, const std::vector<Type>& operands);
Tensor evaluate(const Primitive& primitive, const Evaluation& context);
// For one that reads no run-time size. The failure of a Check goes unseen.
Tensor evaluate(const Primitive& primitive, const std::vector<Tensor>& operands, DType dtype, Extents shape);

// Its name and attributes.
std::string describe(const Primitive& primitive);

}  // namespace ingot
