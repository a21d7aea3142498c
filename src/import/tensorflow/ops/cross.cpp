// Feature crosses: every choice of one value from each column of a row, hashed or joined.
#include "import/tensorflow/op_table.h"
#include "ir/equal_sizes.h"
#include "ir/measuring.h"
#include "ops/maths.h"

namespace ingot::tensorflow {
namespace {

constexpr int64_t kCrossesOfARow = 256;  // What the default limit allows, on average.

struct Column {
  Datum values;  // A vector.
  Ragged rows;
  std::optional<Dim> width;  // If all its rows have the same.
};

Value numbers_or_spans(const Datum& datum) {
  return is_text(datum) ? as_texts(datum).spans : as_kind<Value>(datum);
}

Column dense_column(const Datum& matrix) {
  const Value x = numbers_or_spans(matrix);
  require(x.rank() == 2, "a dense column has the shape {} where a matrix is needed", x.shape());
  const Value counts = broadcast_to(size_scalar(x.dim(1), DType::I64), {x.dim(0)});
  return {rearranged(matrix, flatten), Ragged::of_counts_with_total(counts, product(x.shape())), x.dim(1)};
}

Column sparse_column(Value indices, const Datum& values, Value shape) {
  const Dim entries = numbers_or_spans(values).dim(0);
  const Value rows = with_size(take(indices, 1, 0), 0, entries, "the indices do not fit the values");
  return {values, Ragged::of_sorted_rows(rows, dense_size_from(element_of(shape, 0), entries))};
}

Value plain_words(const Column& column) {
  return is_text(column.values) ? fingerprints(as_texts(column.values))
                                : cast(as_kind<Value>(column.values), DType::U64);
}

// SparseCrossHashed takes the low four bytes of a sparse integer as a string.
Value keyed_words(const Column& column, const std::optional<Value>& salt) {
  if (column.width && !is_text(column.values)) {
    require(!salt, "a strong hash of a dense column of integers is not supported");
    return plain_words(column);
  }
  const auto low_bytes = [](Value x) {
    return Texts{flatten(reinterpret(cast(x, DType::I32), DType::U8)),
                 spans_of(iota(DType::I64, x.dim(0)) * 4, integer_scalar(DType::I64, 4))};
  };
  const Texts texts =
      is_text(column.values) ? as_texts(column.values) : low_bytes(as_kind<Value>(column.values));
  return salt ? hashed(procedures::Name::sip_hash, texts, {*salt}) : fingerprints(texts);
}

class Crossing {
 public:
  explicit Crossing(std::vector<Column> columns) : columns_(std::move(columns)) {
    require(!columns_.empty(), "there is nothing to cross");
    const std::string misfit = "the columns differ in their number of rows";
    Dim batch = columns_[0].rows.counts.dim(0);
    for (const Column& column : columns_) batch = common_size(batch, column.rows.counts.dim(0), misfit);
    Value counts = full({DType::I64, {batch}}, 1);
    for (const Column& column : columns_) {
      counts = minimum(counts * with_size(column.rows.counts, 0, batch, misfit), limits::kAxisSize + 1);
      width_ = width_ && column.width ? std::optional(*width_ * *column.width) : std::nullopt;
    }
    rows = width_ ? Ragged::of_counts_with_total(counts, batch * *width_)
                  : Ragged::of_counts(counts, batch * kCrossesOfARow);
    // The last column varies fastest.
    Value rest = rows.places();
    picks_.resize(columns_.size());
    for (size_t i = columns_.size(); i-- > 0;) {
      const Value count = gather(columns_[i].rows.counts, {rows.rows()}, 0);
      const Value next = i == 0 ? integer_scalar(DType::I64, 0) : rest / count;
      picks_[i] = gather(columns_[i].rows.starts(), {rows.rows()}, 0) + rest - next * count;
      rest = next;
    }
  }

  // `words_of` hashes the values of a column. With no key, the first column's words stand in for it.
  Value hashed(std::optional<int64_t> key, int64_t buckets,
               const std::function<Value(const Column&)>& words_of = plain_words) const {
    const auto factor = static_cast<int64_t>(0xc6a4a7935bd1e995);
    const auto folded = [](Value word) { return word ^ word >> 47; };
    Value hash = key ? broadcast_to(integer_scalar(DType::U64, *key), {rows.total})
                     : gather(words_of(columns_[0]), {picks_[0]}, 0);
    for (size_t i = key ? 0 : 1; i < columns_.size(); ++i) {
      const Value mixed =
          (hash ^ factor ^ gather(folded(words_of(columns_[i]) * factor) * factor, {picks_[i]}, 0)) * factor;
      hash = folded(folded(mixed) * factor);
    }
    return cast(hash % (buckets > 0 ? buckets : INT64_MAX), DType::I64);
  }

  Texts joined_by(const std::string& separator) const {
    std::vector<Texts> all;
    for (const Column& column : columns_)
      all.push_back(is_text(column.values) ? as_texts(column.values)
                                           : written_out(as_kind<Value>(column.values)));
    all = on_one_heap(all);
    Values pieces;
    for (size_t i = 0; i < all.size(); ++i) pieces.push_back(gather(all[i].spans, {picks_[i]}, 0));
    return joined_along_last(all[0].with_spans(stack(pieces, 1)), separator);
  }

  Datum by_attributes(const Call& c) const {
    return c.flag("hashed_output") ? Datum(hashed(c.integer("hash_key"), c.integer("num_buckets")))
                                   : Datum(joined_by("_X_"));
  }

  Data as_sparse(const Datum& values) const {
    const Dim& batch = rows.counts.dim(0);
    return {rows.indices(), values,
            width_ ? size_vector({batch, *width_ * min(batch, 1)}, DType::I64) : rows.dense_shape()};
  }

  Ragged rows;

 private:
  std::vector<Column> columns_;
  std::optional<Dim> width_ = 1;
  Values picks_;  // For each column, which of its values is in each cross.
};

// The last `settings` inputs are no columns.
Crossing sparse_crossing(const Call& c, size_t settings) {
  const auto count = static_cast<size_t>(std::clamp<int64_t>(c.integer("N"), 0, limits::kNodes));
  std::vector<Column> columns;
  for (size_t i = 0; i < count; ++i)
    columns.push_back(sparse_column(c[i], c.resolved(count + i), c[2 * count + i]));
  for (size_t i = 3 * count; i + settings < c.size(); ++i) columns.push_back(dense_column(c.resolved(i)));
  return Crossing(columns);
}

Data cross_by_attributes(const Call& c) {
  const Crossing crossing = sparse_crossing(c, 0);
  return crossing.as_sparse(crossing.by_attributes(c));
}

Data cross_by_joining(const Call& c) {
  const Crossing crossing = sparse_crossing(c, 1);
  return crossing.as_sparse(crossing.joined_by(c.known_text(c.size() - 1)));
}

Data cross_by_keyed_hash(const Call& c) {
  const Crossing crossing = sparse_crossing(c, 3);
  const Value key = with_shape(cast(c[c.size() - 1], DType::I64), {2}, "the salt is not two numbers");
  const std::optional<Value> salt = integer_of(c[c.size() - 2]) ? std::optional(key) : std::nullopt;
  return crossing.as_sparse(crossing.hashed({}, integer_of(c[c.size() - 3]),
                                            [&](const Column& column) { return keyed_words(column, salt); }));
}

Data cross_ragged(const Call& c) {
  const std::string order = c.text("input_order");
  const size_t ragged = std::ranges::count(order, 'R');
  const size_t sparse = std::ranges::count(order, 'S');
  std::map<char, size_t> next{{'R', 0}, {'S', 2 * ragged}, {'D', 2 * ragged + 3 * sparse}};
  std::vector<Column> columns;
  for (const char kind : order) {
    require(next.contains(kind), "the input_order '{}' is not supported", order);
    const size_t i = next[kind]++;
    if (kind == 'D') columns.push_back(dense_column(c.resolved(i)));
    if (kind == 'S') columns.push_back(sparse_column(c[i], c.resolved(sparse + i), c[2 * sparse + i]));
    if (kind == 'R')
      columns.push_back(
          {c.resolved(i), Ragged::of_splits(c[ragged + i], numbers_or_spans(c.resolved(i)).dim(0))});
  }
  const Crossing crossing(columns);
  return {crossing.by_attributes(c), cast(crossing.rows.splits(), c.dtype("out_row_splits_type"))};
}

}  // namespace

Ops cross_ops() {
  using enum Handling;
  constexpr std::string_view kSparse = "output_indices output_values output_shape";
  return {
      {"SparseCross: hashed_output num_buckets hash_key sparse_types dense_types out_type internal_type",
       cross_by_attributes, Plain, kSparse},
      {"SparseCrossV2: sparse_types dense_types", cross_by_joining, Plain, kSparse},
      {"SparseCrossHashed: sparse_types dense_types", cross_by_keyed_hash, Plain, kSparse},
      {"RaggedCross: Nsparse input_order hashed_output num_buckets hash_key ragged_values_types "
       "ragged_splits_types sparse_values_types dense_types out_values_type out_row_splits_type",
       cross_ragged, Plain, "output_values output_row_splits"},
  };
}

}  // namespace ingot::tensorflow
