// Sequences and optionals. They exist only while compiling, so their lengths and positions must be known.
#include "import/onnx/op_table.h"
#include "ops/movement.h"

namespace ingot::onnx {
namespace {

constexpr int64_t kLongestSequence = 1 << 16;

// `last` is the greatest position allowed, and the default.
int64_t position_in(const Call& c, size_t input, int64_t last) {
  const int64_t length = std::ssize(c.sequence(0));
  const int64_t position = c.has(input) ? integer_of(c[input]) : last;
  require(position >= -length && position <= last && last >= 0, "position {} is outside a sequence of {}",
          position, length);
  return position < 0 ? position + length : position;
}

Sequence lower_sequence_insert(const Call& c) {
  Values items = c.sequence(0);
  items.insert(items.begin() + position_in(c, 2, std::ssize(items)), c[1]);
  return {items};
}

Sequence lower_sequence_erase(const Call& c) {
  Values items = c.sequence(0);
  items.erase(items.begin() + position_in(c, 1, std::ssize(items) - 1));
  return {items};
}

Sequence lower_split_to_sequence(const Call& c) {
  const int axis = c.axis(c[0].rank(), 0);
  const bool keeps_axis = c.flag("keepdims", true) || c.has(1);
  if (c.has(1) && c[1].rank() > 0) return {split(c[0], axis, dims_of(c[1]))};
  const int64_t size = c[0].dim(axis).value(), each = c.has(1) ? integer_of(c[1]) : 1;
  require(each > 0 && size / each <= kLongestSequence, "cannot split {} into parts of {}", size, each);
  Sequence parts;
  for (int64_t start = 0; start < size; start += each)
    parts.items.push_back(keeps_axis ? slice(c[0], axis, start, std::min(each, size - start))
                                     : take(c[0], axis, start));
  return parts;
}

Value lower_concat_from_sequence(const Call& c) {
  const Values& items = c.sequence(0);
  require(!items.empty(), "the sequence is empty");
  const int rank = items[0].rank();
  return c.flag("new_axis") ? stack(items, c.axis(rank + 1, {})) : concat(items, c.axis(rank, {}));
}

Datum lower_optional_get_element(const Call& c) {
  require(c.has(0), "the optional is empty");
  return c.inputs[0];
}

}  // namespace

Ops sequence_ops() {
  using enum Takes;
  return {
      {"SequenceEmpty: dtype", Anything, [](const Call&) { return Sequence{}; }},
      {"SequenceConstruct", Anything, [](const Call& c) { return Sequence{c.tensors()}; }},
      {"SequenceInsert", Anything, lower_sequence_insert},
      {"SequenceErase", Anything, lower_sequence_erase},
      {"SequenceAt", Anything,
       [](const Call& c) { return c.sequence(0)[position_in(c, 1, std::ssize(c.sequence(0)) - 1)]; }},
      {"SequenceLength", Anything,
       [](const Call& c) { return integer_scalar(DType::I64, std::ssize(c.sequence(0))); }},
      {"SplitToSequence", Anything, lower_split_to_sequence},
      {"ConcatFromSequence", Anything, lower_concat_from_sequence},
      {"Optional: type", Anything, [](const Call& c) { return c.has(0) ? c.inputs[0] : Datum(); }},
      {"OptionalHasElement", Anything, [](const Call& c) { return integer_scalar(DType::Bool, c.has(0)); }},
      {"OptionalGetElement", Anything, lower_optional_get_element},
  };
}

}  // namespace ingot::onnx
