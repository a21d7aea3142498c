// Sequences and optionals. They exist only while compiling, so their lengths must follow from sizes.
#include "import/onnx/op_table.h"
#include "ir/fold.h"
#include "ops/indexing.h"
#include "ops/movement.h"

namespace ingot::onnx {
namespace {

Value run_of(Value item) { return expand_dims(item, 0); }

Values readable(Values runs) {
  require(std::ranges::count(runs, Value{}) == 0,
          "a loop may only append to a sequence, and read its last item");
  return runs;
}

Dim item_count(const Values& runs) {
  Dim count;
  for (const Value run : readable(runs)) count += run.dim(0);
  return count;
}

Value as_one_run(const Values& runs) {
  require(!readable(runs).empty(), "the sequence is empty");
  return concat(runs, 0);
}

// The runs before a position, and those from there on.
std::pair<Values, Values> cut_at(const Values& runs, const Dim& position) {
  const auto cut = [](Values before, Value run, const Dim& count, Values after) {
    if (count != 0) before.push_back(slice(run, 0, 0, count));
    if (count != run.dim(0)) after.insert(after.begin(), slice(run, 0, count, run.dim(0) - count));
    return std::pair(before, after);
  };
  Dim start;
  for (size_t i = 0; i < runs.size(); ++i) {
    if (start == position) return {part(runs, 0, i), part(runs, i)};
    const Dim end = start + runs[i].dim(0);
    if (surely_at_most(position, end))
      return cut(part(runs, 0, i), runs[i], position - start, part(runs, i + 1));
    if (!surely_at_most(end, position))
      return cut(part(runs, 0, i), as_one_run(part(runs, i)), position - start, {});
    start = end;
  }
  return {runs, {}};
}

// `past_end` is 1 if the position may be the length, and else 0. The default is the greatest allowed.
Dim position_in(const Call& c, size_t input, int past_end) {
  const Dim length = item_count(c.sequence(0));
  const Dim given = c.has(input) ? dim_of(c[input]) : length + past_end - 1;
  Dim position = given + length * (1 - is_at_most(0, given));
  const std::string outside = fmt::format("position {} is outside a sequence of {}", given, length);
  require_at_most(0, position, outside);
  require_at_most(position + 1, length + past_end, outside);
  return position;
}

Sequence lower_sequence_insert(const Call& c) {
  if (!c.has(2)) return {joined(c.sequence(0), Values{run_of(c[1])})};
  const auto [before, after] = cut_at(c.sequence(0), position_in(c, 2, 1));
  return {joined(before, Values{run_of(c[1])}, after)};
}

Sequence lower_sequence_erase(const Call& c) {
  const auto [before, rest] = cut_at(c.sequence(0), position_in(c, 1, 0));
  return {joined(before, cut_at(rest, 1).second)};
}

Value lower_sequence_at(const Call& c) {
  const Values& runs = c.sequence(0);
  const auto known = known_sizes(c[1]);
  if (known == Shape{-1} && !runs.empty() && runs.back() && runs.back().dim(0).least() > 0)
    return take(runs.back(), 0, runs.back().dim(0) - 1);
  const auto is_like_the_first = [&](Value run) { return part(run.shape(), 1) == part(runs[0].shape(), 1); };
  // Among items that differ the position decides a shape, and must be known.
  if (known || !std::ranges::all_of(readable(runs), is_like_the_first))
    return squeeze(as_one_run(cut_at(cut_at(runs, position_in(c, 1, 0)).second, 1).first), 0);
  const Value all = as_one_run(runs);
  return gather(all, {valid_index(reshape(c[1], {}), all.dim(0))}, 0);
}

Sequence lower_sequence_construct(const Call& c) {
  Sequence sequence;
  for (const Value item : c.tensors()) sequence.runs.push_back(run_of(item));
  return sequence;
}

Sequence lower_split_to_sequence(const Call& c) {
  const Value x = c[0];
  const int axis = c.axis(x.rank(), 0);
  if (!c.flag("keepdims", true) && !c.has(1)) return {{move_axis(x, axis, 0)}};
  Sequence parts;
  if (c.has(1) && c[1].rank() > 0) {
    for (const Value item : split(x, axis, dims_of(c[1]))) parts.runs.push_back(run_of(item));
    return parts;
  }
  const Dim size = x.dim(axis);
  const Dim each = c.has(1) ? dim_of(c[1]) : 1;
  const std::string misfit = fmt::format("cannot split {} into parts of {}", size, each);
  require_at_most(1, each, misfit);
  const Dim count = floor_div(size, each);
  parts.runs = {move_axis(split_axis(slice(x, axis, 0, count * each), axis, {count, each}), axis, 0)};
  // What is left over is a shorter part, or none.
  const Dim rest = size - count * each;
  if (rest != 0) parts.runs.push_back(insert_repeats(slice(x, axis, count * each, rest), 0, min(rest, 1)));
  return parts;
}

Value lower_concat_from_sequence(const Call& c) {
  const Values& runs = c.sequence(0);
  require_at_most(1, item_count(runs), "the sequence is empty");
  const bool stacks = c.flag("new_axis");
  const int axis = c.axis(runs[0].rank() - (stacks ? 0 : 1), {});
  Values pieces;
  for (const Value run : runs) {
    const Value moved = move_axis(run, 0, axis);
    if (run.dim(0) != 0) pieces.push_back(stacks ? moved : merge_axes(moved, axis, 2));
  }
  return concat(pieces, axis);
}

// The body is lowered once for each item.
Data lower_sequence_map(const Call& c) {
  constexpr int64_t kMostItems = 1024;
  const Dim count = item_count(c.sequence(0));
  if (!count.is_constant())
    throw ask_for_sizes("the length of a sequence that is mapped must be fixed", {count});
  require(count.value() <= kMostItems, "a sequence that is mapped has more than {} items", kMostItems);
  const Subgraph body = c.subgraph("body");
  Data results(body.output_count(), Sequence{});
  for (int64_t item = 0; item < count.value(); ++item) {
    Data arguments = c.inputs;
    for (Datum& argument : arguments) {
      if (!holds<Sequence>(argument)) continue;
      const Values runs = std::get<Sequence>(argument).runs;
      require_equal(item_count(runs), count, "the sequences differ in length");
      argument = squeeze(as_one_run(cut_at(cut_at(runs, item).second, 1).first), 0);
    }
    for (size_t i = 0; const Value result : tensors_in(body(arguments)))
      std::get<Sequence>(results.at(i++)).runs.push_back(run_of(result));
  }
  return results;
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
      {"SequenceConstruct", Anything, lower_sequence_construct},
      {"SequenceInsert", Anything, lower_sequence_insert},
      {"SequenceErase", Anything, lower_sequence_erase},
      {"SequenceAt", Anything, lower_sequence_at},
      {"SequenceLength", Anything,
       [](const Call& c) { return size_scalar(item_count(c.sequence(0)), DType::I64); }},
      {"SequenceMap", Anything, lower_sequence_map},
      {"SplitToSequence", Anything, lower_split_to_sequence},
      {"ConcatFromSequence", Anything, lower_concat_from_sequence},
      {"Optional: type", Anything, [](const Call& c) { return c.has(0) ? c.inputs[0] : Datum(); }},
      {"OptionalHasElement", Anything, [](const Call& c) { return integer_scalar(DType::Bool, c.has(0)); }},
      {"OptionalGetElement", Anything, lower_optional_get_element},
  };
}

}  // namespace ingot::onnx
