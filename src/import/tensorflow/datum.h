#pragma once

#include "import/kit/datum.h"
#include "import/tensorflow/source.h"
#include "ops/hash_table.h"
#include "ops/strings.h"

// What flows along the edges of a TensorFlow graph while it is lowered.
namespace ingot::tensorflow {

// A variable, table or TensorArray, whose contents the Session holds.
struct Resource {
  static constexpr std::string_view kKind = "a resource handle";
  int slot;
  bool is_reference = false;  // A TF1 variable: ops that want a tensor read it.

  bool operator==(const Resource&) const = default;
};

// A constant of strings. Most only name things, so they do not become Texts until an op wants that.
struct Strings {
  static constexpr std::string_view kKind = "a string tensor";
  const Literal* literal;

  bool operator==(const Strings&) const = default;
};

// A checkpoint's tensor, which is not read unless it is used.
struct Stored {
  static constexpr std::string_view kKind = "a checkpoint's tensor";
  std::shared_ptr<const std::function<const Literal&()>> read;

  bool operator==(const Stored&) const = default;
};

struct Table {
  static constexpr std::string_view kKind = "a lookup table";
  KeyIndex index;  // Of integers, or of the fingerprints of strings.
  Texts string_keys;
  Value values;
  Value heap;  // If the values are spans.

  bool operator==(const Table&) const = default;
};

// A TensorList or a TensorArray, held as one dense tensor.
struct List {
  static constexpr std::string_view kKind = "a tensor list";
  DType dtype;
  std::optional<Shape> declared;  // Of an item, with -1 for unknown sizes.
  Dim reserved;                   // The capacity while there are no `items`.
  Value items;                    // [capacity, item...]; none until an item's shape is known.
  Value length;                   // An int32 scalar.
  bool grows = false;             // Writing past the end lengthens it.
  bool has_room = false;          // The loop around has given it the capacity for all that it writes.

  // Keeps the items up to its length, which must not depend on data.
  void set_capacity(const Dim& capacity);

  bool operator==(const List&) const = default;
};

using Datum = std::variant<Unset, Value, Complex, List, Resource, Table, Strings, Texts, Stored, Poison>;
using Data = std::vector<Datum>;

Datum datum_of(const Literal& literal);
// Reads a Stored; gives anything else as it is.
Datum loaded(const Datum& datum);

inline bool is_text(const Datum& datum) { return holds<Strings>(datum) || holds<Texts>(datum); }
Texts as_texts(const Datum& datum, std::string_view what = "a value");
// Applies a function that only moves elements to numbers, or to the spans of strings.
Datum rearranged(const Datum& datum, const std::function<Value(Value)>& change,
                 std::string_view what = "a value");

// The values by which a datum passes through a branch or a loop. A list's items may be no value.
Values components_of(const Datum& datum);
Datum with_components(Datum datum, const Values& components);

}  // namespace ingot::tensorflow
