#include "ops/forest_keys.h"

#include <bit>
#include <cmath>
#include <ranges>

#include "ops/maths.h"
#include "ops/ordering.h"
#include "support/error.h"

namespace ingot {
namespace {

using Reading = Ensemble::Reading;

// Both zeros are 0, and neighbours differ by 1.
int64_t in_order(double value, DType dtype) {
  const double size = std::fabs(value);
  const int64_t bits =
      dtype == DType::F32 ? std::bit_cast<int32_t>(static_cast<float>(size)) : std::bit_cast<int64_t>(size);
  return value < 0 ? -bits : bits;
}

bool is_exact(double value, DType dtype) {
  return dtype == DType::F64 ? !std::isnan(value) : static_cast<float>(value) == value;
}

// The greatest ordered integer for which the node's test holds.
int64_t last_to_hold(const Ensemble::Node& node, DType dtype) {
  if (std::isnan(node.threshold)) return in_order(-HUGE_VAL, dtype) - 1;
  const double nearest = dtype == DType::F32 ? static_cast<float>(node.threshold) : node.threshold;
  const bool holds =
      node.test == Ensemble::Test::Below ? nearest < node.threshold : nearest <= node.threshold;
  return in_order(nearest, dtype) - !holds;
}

// Only integer instructions touch a number, since the caller may have its subnormals read as zero.
struct OrderedBits {
  Value integers, is_missing;

  OrderedBits(Value x, Reading reading) {
    const DType dtype = signed_of_size(size_of(x.dtype()));
    const auto ordered = [&](Value bits) {
      const Value size = bits & highest(dtype);
      return select(bits < 0, -size, size);
    };
    const Value size = bitcast(x, dtype) & highest(dtype);
    integers = ordered(bitcast(x, dtype));
    is_missing = size > in_order(HUGE_VAL, x.dtype());
    if (reading == Reading::NumberUnlessTiny)
      is_missing = is_missing | (size <= in_order(Ensemble::kTiny, x.dtype()));
    if (reading == Reading::Truncated) integers = ordered(bitcast(trunc(x), dtype));
    if (reading == Reading::TruncatedUnlessBelow)
      integers = select(integers < 0, integers, ordered(bitcast(floor(x), dtype)));
  }
};

Value chosen_columns(Value x, const std::vector<int64_t>& places) {
  const int64_t count = std::ssize(places);
  if (places.back() - places.front() + 1 == count) return slice(x, 1, places.front(), count);
  return gather(x, {integer_vector(DType::I32, places)}, 1);
}

}  // namespace

ForestKeys::ForestKeys(Values features) : sources_(std::move(features)) {}

std::pair<ForestKeys::Kind, ForestKeys::Column&> ForestKeys::column_of(const Ensemble::Node& node) {
  int64_t place = node.feature;
  for (size_t source = 0; source < sources_.size() && place >= 0; ++source) {
    const Kind kind{node.test == Ensemble::Test::Among, source, node.reading};
    if (place < sources_[source].dim(1).value()) return {kind, kinds_[kind][place]};
    place -= sources_[source].dim(1).value();
  }
  fail("a tree tests feature {}, and there are {}", node.feature, node.feature - place);
}

void ForestKeys::note(const Ensemble::Node& node, const Sets& sets) {
  const auto [kind, column] = column_of(node);
  const DType dtype = sources_[kind.source].dtype();
  if (!kind.has_sets && dtype == DType::F64) column.marks.push_back(last_to_hold(node, dtype));
  if (!kind.has_sets) return;
  members_ += std::ssize(sets.at(node.number));
  require(members_ <= limits::kForestNodes, "the forest's sets have more than {} members",
          limits::kForestNodes);
  for (const double member : sets[node.number]) {
    if (is_exact(member, dtype)) column.marks.push_back(in_order(member, dtype));
  }
}

void ForestKeys::settle(Trees& trees) {
  trees.features = sources_[0].dim(1).value();
  // There is always a key.
  if (kinds_.empty()) column_of({});
  for (auto& [kind, columns] : kinds_) {
    // A few keys that nothing tests cost less than picking the others.
    const int64_t first = columns.begin()->first;
    const int64_t last = columns.rbegin()->first;
    const bool fills = !kind.has_sets && sources_[kind.source].dtype() == DType::F32 &&
                       last - first < 2 * std::ssize(columns);
    for (int64_t place = first; fills && place < last; ++place) columns.try_emplace(place);
    for (auto& [place, column] : columns) {
      std::ranges::sort(column.marks);
      column.marks.erase(std::ranges::unique(column.marks).begin(), column.marks.end());
      column.number = trees.columns();
      if (kind.has_sets) trees.code_counts.push_back(static_cast<int32_t>(column.marks.size()) + 2);
      trees.ordered_columns += !kind.has_sets;
    }
  }
}

Trees::Node ForestKeys::split(const Ensemble::Node& node, const Sets& sets, Trees& trees) {
  const auto [kind, column] = column_of(node);
  const DType dtype = sources_[kind.source].dtype();
  const auto rank_of = [&marks = column.marks](int64_t mark) {
    return static_cast<int32_t>(std::ranges::lower_bound(marks, mark) - marks.begin());
  };
  if (!kind.has_sets) {
    const int64_t last = last_to_hold(node, dtype);
    return {.column = column.number,
            .operand = dtype == DType::F32 ? static_cast<int32_t>(last) : rank_of(last),
            .missing_goes_right = !node.holds_if_missing};
  }
  std::vector<int32_t> codes;
  for (const double member : sets[node.number]) {
    if (is_exact(member, dtype)) codes.push_back(rank_of(in_order(member, dtype)));
  }
  if (node.holds_if_missing) codes.push_back(static_cast<int32_t>(column.marks.size()) + 1);
  std::ranges::sort(codes);
  const auto [entry, added] = set_numbers_.try_emplace({column.number, codes}, trees.sets.size());
  if (added) {
    set_bits_ += std::ssize(column.marks) + 2;
    require(set_bits_ <= limits::kForestSetBits,
            "the forest's sets, each counted with all the categories of its feature, have more than {}",
            limits::kForestSetBits);
    trees.sets.push_back(std::move(codes));
  }
  return {.column = column.number, .operand = entry->second};
}

Value ForestKeys::compute(const Kind& kind, const Columns& columns) const {
  const auto places = std::views::keys(columns);
  const Value x = chosen_columns(sources_[kind.source], {places.begin(), places.end()});
  const OrderedBits bits(x, kind.reading);
  if (!kind.has_sets && x.dtype() == DType::F32)
    return select(bits.is_missing, Trees::kMissing, bits.integers);

  const DType dtype = bits.integers.dtype();
  int64_t longest = 1;
  for (const Column& column : std::views::values(columns))
    longest = std::max(longest, std::ssize(column.marks));
  Tensor marks(dtype, {std::ssize(columns), longest});
  std::vector<int64_t> counts;
  for (const Column& column : std::views::values(columns)) {
    for (int64_t i = 0; i < longest; ++i) {
      marks.set_integer(std::ssize(counts) * longest + i,
                        i < std::ssize(column.marks) ? column.marks[i] : max_integer(dtype));
    }
    counts.push_back(std::ssize(column.marks));
  }
  const Value by_column = transpose(bits.integers, {1, 0});
  const Value ranks = search_sorted(constant(marks), by_column, false);
  if (!kind.has_sets) return select(bits.is_missing, Trees::kMissing, transpose(ranks, {1, 0}));
  const Value is_member = equal(gather(constant(marks), {ranks}, 1, 1), by_column);
  const Value other = integer_vector(DType::I32, counts);
  return select(bits.is_missing, other + 1,
                select(transpose(is_member, {1, 0}), transpose(ranks, {1, 0}), other));
}

Value ForestKeys::compute() const {
  Values parts;
  for (const auto& [kind, columns] : kinds_) parts.push_back(compute(kind, columns));
  return concat(parts, 1);
}

}  // namespace ingot
