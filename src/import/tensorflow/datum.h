#pragma once

#include "import/tensorflow/source.h"
#include "ops/fourier.h"

// What flows along the edges of a TensorFlow graph while it is lowered.
namespace ingot::tensorflow {

// The contents of a resource that nothing has written.
struct Unset {
  bool operator==(const Unset&) const = default;
};

// Stands for a result that could not be lowered. It is an obstacle only if an output or a variable comes to
// hold it.
struct Poison {
  int fault;  // Its place in the Session's faults.

  bool operator==(const Poison&) const = default;
};

// A variable, table or TensorArray, whose contents the Session holds.
struct Resource {
  int slot;
  bool is_reference = false;  // A TF1 variable: ops that want a tensor read it.

  bool operator==(const Resource&) const = default;
};

// A constant of strings.
struct Strings {
  const Literal* literal;

  bool operator==(const Strings&) const = default;
};

// A checkpoint's tensor, which is not read unless it is used.
struct Stored {
  std::shared_ptr<const std::function<const Literal&()>> read;

  bool operator==(const Stored&) const = default;
};

struct Table {
  Value sorted_keys, values;

  bool operator==(const Table&) const = default;
};

// A TensorList or a TensorArray, held as one dense tensor.
struct List {
  DType dtype;
  std::optional<Shape> declared;  // Of an item, with -1 for unknown sizes.
  Dim reserved;                   // The capacity while there are no `items`.
  Value items;                    // [capacity, item...]; none until an item's shape is known.
  Value length;                   // An int32 scalar.
  bool grows = false;             // Writing past the end lengthens it.

  bool operator==(const List&) const = default;
};

using Datum = std::variant<Unset, Value, Complex, List, Resource, Table, Strings, Stored, Poison>;
using Data = std::vector<Datum>;

template <class T>
bool holds(const Datum& datum) {
  return std::holds_alternative<T>(datum);
}

// For messages: "a string tensor".
std::string describe(const Datum& datum);

Datum datum_of(const Literal& literal);
// Reads a Stored; gives anything else as it is.
Datum loaded(const Datum& datum);

// The values by which a datum passes through a branch or a loop. A list's items may be no value.
Values components_of(const Datum& datum);
Datum with_components(Datum datum, const Values& components);

}  // namespace ingot::tensorflow
