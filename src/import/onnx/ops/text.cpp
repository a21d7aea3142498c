// Counting the n-grams of a sequence of integers.
#include "import/onnx/op_table.h"
#include "ops/hash_table.h"
#include "ops/maths.h"
#include "ops/movement.h"

namespace ingot::onnx {
namespace {

// Which of some n-grams of one length each window is. `words` has a tensor for each place in a window.
KeyIndex::Found find_ngrams(const Extents& pool, const Values& words) {
  const auto length = std::ssize(words);
  const int64_t count = std::ssize(pool) / length;
  const KeyIndex vocabulary(pool);
  const Value numbers =
      vocabulary.find(constant(Tensor::from_integers(DType::I64, {count, length}, pool))).places;
  // Each step looks up the pair of a prefix and the next word.
  Value prefixes = zeros({DType::I32, {count}});
  KeyIndex::Found found{zeros({DType::I32, words[0].shape()}), scalar(DType::Bool, 1)};
  const auto paired = [](Value prefix, Value word) {
    return cast(prefix, DType::I64) << 32 | cast(word, DType::I64);
  };
  for (int64_t place = 0; place < length; ++place) {
    const Value pairs = paired(prefixes, take(numbers, 1, place));
    const KeyIndex index(integers_of(pairs));
    const KeyIndex::Found word = vocabulary.find(words[place]);
    const KeyIndex::Found next = index.find(paired(found.places, word.places));
    found = {next.places, found.is_present & word.is_present & next.is_present};
    prefixes = index.find(pairs).places;
  }
  return found;
}

Value lower_tf_idf(const Call& c) {
  constexpr int64_t kMostWindows = 1024;
  require(is_integer(c[0].dtype()) && c[0].rank() >= 1 && c[0].rank() <= 2, "n-grams cannot be counted in {}",
          c[0].type().text());
  const Value rows = c[0].rank() == 1 ? expand_dims(c[0], 0) : c[0];
  const Extents pool = c.integers("pool_int64s"), columns = c.integers("ngram_indexes");
  const Extents starts = joined(c.integers("ngram_counts"), Extents{std::ssize(pool)});
  const int64_t shortest = c.integer("min_gram_length"), longest = c.integer("max_gram_length"),
                skips = c.integer("max_skip_count");
  require(shortest >= 1 && shortest <= longest && longest < std::ssize(starts) && starts[0] >= 0 &&
              std::ranges::is_sorted(starts) && !columns.empty() && std::ranges::min(columns) >= 0 &&
              std::ranges::max(columns) < limits::kAxisSize,
          "the lengths and the places of the n-grams do not fit their pool");
  require(skips >= 0 && skips < kMostWindows / longest, "n-grams of {} with {} skips are not supported",
          longest, skips);
  const int64_t width = std::ranges::max(columns) + 1;
  Value counts = zeros({DType::F32, {rows.dim(0), width}});
  for (int64_t length = 1, first = 0; length <= longest; ++length) {
    const Extents own = part(pool, starts[length - 1], starts[length]);
    const int64_t count = std::ssize(own) / length;
    require(std::ssize(own) % length == 0 && first + count <= std::ssize(columns),
            "the pool does not consist of whole n-grams");
    const Value targets = integer_vector(DType::I32, part(columns, first, first + count));
    first += count;
    for (int64_t step = 1; count > 0 && length >= shortest && step <= (length == 1 ? 1 : skips + 1); ++step) {
      const Dim windows = max(rows.dim(1) - (length - 1) * step, 0);
      Values words;
      for (int64_t place = 0; place < length; ++place)
        words.push_back(gather(rows, {iota(DType::I32, windows) + place * step}, 1));
      const auto [places, is_present] = find_ngrams(own, words);
      counts = scatter(counts, full({DType::F32, places.shape()}, 1),
                       {select(is_present, gather(targets, {places}, 0), -1)}, ScalarOp::Add, 1, 1);
    }
  }
  const std::string mode = c.choice("mode", {"TF", "IDF", "TFIDF"});
  if (mode == "IDF") counts = minimum(counts, 1);
  if (const std::vector<double> weights = c.reals("weights"); mode != "TF" && !weights.empty()) {
    require(
        weights.size() == columns.size() && std::set(columns.begin(), columns.end()).size() == columns.size(),
        "each n-gram must have a weight and an output of its own");
    Tensor by_column(DType::F32, {width});
    for (size_t i = 0; i < columns.size(); ++i) by_column.set_real(columns[i], weights[i]);
    counts = counts * constant(by_column);
  }
  return c[0].rank() == 1 ? squeeze(counts, 0) : counts;
}

}  // namespace

Ops text_ops() { return {{"TfIdfVectorizer", Takes::Anything, lower_tf_idf}}; }

}  // namespace ingot::onnx
