#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ir/limits.h"
#include "support/error.h"

namespace ingot {

struct Atom;
using AtomRef = std::shared_ptr<const Atom>;
using AxisSizes = std::map<std::string, int64_t>;

// What cost models take an axis to be, unless more is known of it.
inline constexpr int64_t kTypicalSize = 64;

// An integer expression: a tensor's size over named axes, or an address over loop indices.
//
// It is kept as a polynomial in a normal form, so equal expressions compare equal. A remainder is spelt
// a - b * floor(a / b); splitting an index into digits and joining them again thus cancels by plain algebra.
class Dim {
 public:
  struct Term {
    int64_t coefficient;
    std::vector<AtomRef> factors;  // Sorted; never empty.
  };

  Dim(int64_t value = 0) : constant_(value) {}  // NOLINT(google-explicit-constructor)
  explicit Dim(AtomRef atom);
  explicit Dim(const Term& term);

  // A size known at run time.
  static Dim axis(const std::string& name, int64_t least = 0, int64_t most = limits::kAxisSize,
                  int64_t typical = kTypicalSize);
  // One that is at most another size, which Atom::left holds.
  static Dim up_to(const std::string& name, int64_t least, const Dim& limit);
  // One that a Measure finds in the data. Atom::left holds its limit, which the inputs' sizes decide.
  static Dim measured(int number, const Dim& limit, int64_t typical);
  // A position in [0, extent).
  static Dim index(const std::string& name, const Dim& extent);

  bool is_constant() const { return !terms_; }
  // Throws an Error that needs its axes' sizes unless the Dim is constant.
  int64_t value() const;
  int64_t constant_term() const { return constant_; }
  const std::vector<Term>& terms() const;
  // The atom that this Dim consists of, if it is exactly one.
  const Atom* as_atom() const;

  // Bounds that hold for all sizes and indices. They saturate.
  int64_t least() const;
  int64_t most() const;
  bool magnitude_is_at_most(int64_t bound) const { return least() >= -bound && most() <= bound; }

  bool mentions(const std::string& variable) const;
  // Its axes and indices, in order of name.
  std::vector<Dim> variables() const;
  // The c for which this is c * variable + (terms free of the variable), if there is one.
  std::optional<Dim> coefficient_of(const std::string& variable) const;

  // An atom that has no replacement is rebuilt from its operands.
  Dim substitute_atoms(const std::function<std::optional<Dim>(const Atom&)>& replacement) const;
  // These replace variables alone.
  Dim substitute(const std::function<std::optional<Dim>(const Atom&)>& replacement) const;
  Dim substitute(const std::map<std::string, Dim>& replacements) const;
  int64_t evaluate(const AxisSizes& sizes) const;

  std::string text() const;
  size_t hash() const;

  friend bool operator==(const Dim& a, const Dim& b);
  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a) { return a * -1; }
  friend Dim operator-(const Dim& a, const Dim& b) { return a + b * -1; }
  Dim& operator+=(const Dim& other) { return *this = *this + other; }
  Dim& operator*=(const Dim& other) { return *this = *this * other; }

 private:
  Dim(int64_t constant, std::vector<Term> terms);

  int64_t constant_ = 0;
  std::shared_ptr<const std::vector<Term>> terms_;
};

// A step of floating-point arithmetic. Within a Dim, a float is the bits of a float64.
enum class FloatOp : uint8_t {
  FromInteger,
  ToInteger,  // Truncates. What is not in [right operand, kFloatSizeLimit) gives 0.
  ToSingle,   // Rounds to the nearest float32.
  Add,
  Mul,
  Div,
  Min,
  Less,  // Gives the integer 0 or 1.
  Sqrt,
  Floor,
  RoundEven,
};

inline constexpr int64_t kFloatSizeLimit = limits::kAxisSize + 1;

// Variables are equal if their names are, and other atoms if their kinds, ops and operands are.
struct Atom {
  enum class Kind { Axis, Index, Quotient, Minimum, Broadcast, Float };
  Kind kind;
  std::string text;  // A variable's name.
  Dim left, right;   // The operands; `left` is an index's extent.
  int64_t least, most;
  FloatOp op = FloatOp::FromInteger;  // For the kind Float.
  size_t hash = 0;
  int64_t typical = kTypicalSize;  // Of a variable.

  bool is_variable() const { return kind == Kind::Axis || kind == Kind::Index; }
  bool is_measured() const { return kind == Kind::Axis && text.starts_with('?'); }
  friend bool operator==(const Atom& a, const Atom& b);
};

// The divisor is positive, or zero only where the result is not used.
Dim floor_div(const Dim& a, const Dim& b);
Dim ceil_div(const Dim& a, const Dim& b);
Dim floor_mod(const Dim& a, const Dim& b);
std::optional<Dim> exact_div(const Dim& a, const Dim& b);
Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);
Dim clamp(const Dim& a, const Dim& low, const Dim& high);
// Comparisons as sizes, which are 1 or 0, and the choice by one.
Dim is_at_most(const Dim& a, const Dim& b);
Dim is_equal(const Dim& a, const Dim& b);
Dim select(const Dim& condition, const Dim& if_true, const Dim& if_false);
Dim float_op(FloatOp op, const Dim& a, const Dim& b = 0);
// What an atom that is no variable gives for other operands.
Dim with_operands(const Atom& atom, const Dim& left, const Dim& right);
// The size in which two meet when they are broadcast: either, unless it is 1.
Dim broadcast_size(const Dim& a, const Dim& b);
// The sizes that have met in one, which is only itself unless broadcast_size() made it.
std::vector<Dim> broadcast_members(const Dim& size);

// True if a <= b for all values of the variables; false if that could not be shown.
bool surely_at_most(const Dim& a, const Dim& b);

// Whether it mentions an axis that is measured.
bool is_measured(const Dim& size);
// A size that mentions none, and is never less.
Dim upper_limit(const Dim& size);

// The value when every variable is typical. It decides how to compute, and never what.
int64_t estimate(const Dim& size);

using Shape = std::vector<Dim>;
using Extents = std::vector<int64_t>;
using Axes = std::vector<int>;

// The variables of all the sizes, in the order in which they first show.
std::vector<Dim> variables_in(const Shape& sizes);
// An Error that states the problem, and needs the size of each axis in `sizes`.
Error ask_for_sizes(const std::string& problem, const Shape& sizes, bool is_advised = true);
// Throws an Error if a formula is too long to go on with. Its length can double with each node.
void check_formulas(const Shape& sizes);

Dim product(const Shape& shape, size_t begin = 0, size_t end = SIZE_MAX);
int64_t product(const Extents& extents, size_t begin = 0, size_t end = SIZE_MAX);
Dim row_major_address(const Shape& index, const Shape& shape);
// Where the element at `index` in a tensor of shape `from` lies once that has the shape `to`.
Shape reshaped_index(const Shape& index, const Shape& from, const Shape& to);
bool is_static(const Shape& shape);
bool is_measured(const Shape& shape);
Shape upper_limits(const Shape& shape);
Extents extents_of(const Shape& shape, const AxisSizes& sizes = {});
Shape shape_of(const Extents& extents);
std::string to_string(const Shape& shape);

// Elements [begin, end) of a list.
template <class T>
std::vector<T> part(const std::vector<T>& list, size_t begin, size_t end = SIZE_MAX) {
  end = std::min(end, list.size());
  return {list.begin() + std::min(begin, end), list.begin() + end};
}

template <class T, class... Lists>
std::vector<T> joined(std::vector<T> first, const Lists&... rest) {
  (first.insert(first.end(), rest.begin(), rest.end()), ...);
  return first;
}

// begin, begin + 1, ..., end - 1.
Axes axis_range(int begin, int end);

}  // namespace ingot

template <>
struct std::hash<ingot::Dim> {
  size_t operator()(const ingot::Dim& dim) const { return dim.hash(); }
};

template <>
struct fmt::formatter<ingot::Dim> : fmt::formatter<std::string_view> {
  auto format(const ingot::Dim& dim, format_context& context) const {
    return formatter<std::string_view>::format(dim.text(), context);
  }
};

template <>
struct fmt::formatter<ingot::Shape> : fmt::formatter<std::string_view> {
  auto format(const ingot::Shape& shape, format_context& context) const {
    return formatter<std::string_view>::format(ingot::to_string(shape), context);
  }
};
