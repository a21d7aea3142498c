#include <numeric>

#include "import/tensorflow/op_table.h"
#include "ir/measuring.h"
#include "ops/maths.h"
#include "ops/movement.h"

namespace ingot::tensorflow {
namespace {

using procedures::Splitting;

std::string text_or_empty(const Call& c, std::string_view name) {
  return c.has_attribute(name) ? c.text(name) : "";
}

Value in_buckets(const Call& c, Value hashes) {
  const int64_t buckets = c.integer("num_buckets");
  require(buckets > 0, "there must be at least one bucket");
  return cast(hashes % buckets, DType::I64);
}

Texts as_string(const Call& c) {
  require(!c.flag("scientific") && !c.flag("shortest"), "only the fixed form of a number is supported");
  const int64_t width = c.integer("width", -1);
  const std::string fill = c.choice("fill", {"", " ", "0"});
  if (is_text(c.resolved(0)) || c[0].dtype() == DType::Bool) {
    require(width <= 0, "a width is supported only for numbers");
    if (is_text(c.resolved(0))) return c.texts_at(0);
    const Texts words = Texts::constants({2}, {"false", "true"});
    return words.with_spans(gather(words.spans, {cast(c[0], DType::I32)}, 0));
  }
  const int64_t precision = c.integer("precision", -1);
  return written_out(c[0], precision < 0 ? 6 : precision, width, fill == "0" ? '0' : ' ');
}

Texts join_inputs(const Call& c) {
  std::vector<Texts> all{c.texts_at(0)};
  for (size_t i = 1; i < c.size(); ++i) all.push_back(c.texts_at(i));
  return joined_elementwise(all, text_or_empty(c, "separator"));
}

// The first axis that is named varies fastest.
Texts join_axes(const Call& c) {
  const Texts texts = c.texts_at(0);
  Axes named = normalize_axes(integers_of(c[1]), texts.spans.rank());
  std::ranges::reverse(named);
  Axes kept;
  Shape shape;
  for (int axis = 0; axis < texts.spans.rank(); ++axis) {
    const bool is_kept = std::ranges::count(named, axis) == 0;
    if (is_kept) kept.push_back(axis);
    if (is_kept || c.flag("keep_dims")) shape.push_back(is_kept ? texts.spans.dim(axis) : 1);
  }
  const Value moved = transpose(texts.spans, joined(kept, named));
  const Value pieces = reshape(moved, joined(shape, Shape{product(moved.shape(), kept.size())}));
  return joined_along_last(texts.with_spans(pieces), text_or_empty(c, "separator"));
}

Data split_strings(const Call& c) {
  const std::string separator = c.known_text(1);
  const Splitting splitting = c.node.op == "StringSplitV2"
                                  ? (separator.empty() ? Splitting::AtSpaces : Splitting::AtSeparator)
                              : c.flag("skip_empty", true) ? Splitting::AtAnyOfSkippingEmpty
                                                           : Splitting::AtAnyOf;
  const int64_t cuts = c.node.op == "StringSplitV2" ? c.integer("maxsplit", -1) : -1;
  const Texts texts = c.texts_at(0);
  if (cuts == 0) {
    // Each string stays whole, even if it is empty or has spaces at its ends.
    require(texts.spans.rank() == 1, "strings of shape {} stand where a vector is needed", texts.shape());
    const Ragged rows =
        Ragged::of_counts_with_total(full({DType::I64, texts.shape()}, 1), texts.spans.dim(0));
    return {rows.indices(), texts, rows.dense_shape()};
  }
  const auto [words, rows] = split_into_words(texts, splitting, separator, cuts > 0 ? cuts : -1);
  return {rows.indices(), words, rows.dense_shape()};
}

// Each row has its n-grams of the first width, then those of the second, and so on.
Data make_n_grams(const Call& c) {
  constexpr int64_t kWidest = 64;
  require(c.integer("pad_width") == 0 && !c.flag("preserve_short_sequences"),
          "n-grams with padding, or of short sequences, are not supported");
  const Extents widths = c.integers("ngram_widths");
  require(!widths.empty() && std::ssize(widths) <= kWidest && std::ranges::min(widths) > 0 &&
              std::ranges::max(widths) <= kWidest,
          "there must be 1 to {0} widths, each of 1 to {0}", kWidest);
  const std::vector<Texts> both = on_one_heap({c.texts_at(0), Texts::constants({}, {c.text("separator")})});
  const Value words = both[0].spans;
  require(words.rank() == 1, "strings of shape {} stand where a vector is needed", words.shape());
  const Ragged rows = Ragged::of_splits(c[1], words.dim(0));
  const auto count_of = [&](int64_t width) {
    return maximum(minimum(rows.counts, size_scalar(words.dim(0), DType::I64)) - (width - 1), 0);
  };
  Value counts = count_of(widths[0]);
  for (const int64_t width : part(widths, 1)) counts = counts + count_of(width);
  const Ragged grams = Ragged::of_counts_with_total(
      counts,
      size_within(sum(counts, {0}), words.dim(0) * std::ssize(widths), "the row splits are out of order"));

  const auto of_row = [&](Value x) { return gather(x, {grams.rows()}, 0); };
  Value place = grams.places();
  Value width = full(place.type(), static_cast<double>(widths[0]));
  Value is_later = full({DType::Bool, place.shape()}, 1);
  for (size_t i = 1; i < widths.size(); ++i) {
    const Value before = of_row(count_of(widths[i - 1]));
    is_later = is_later & (place >= before);
    place = select(is_later, place - before, place);
    width = select(is_later, widths[i], width);
  }
  Values pieces;
  for (int64_t i = 0; i < std::ranges::max(widths); ++i) {
    if (i > 0) pieces.push_back(select(width > i, both[1].spans, 0));
    pieces.push_back(select(width > i, gather(words, {of_row(rows.starts()) + place + i}, 0), 0));
  }
  return {joined_along_last(both[0].with_spans(stack(pieces, 1)), ""), cast(grams.splits(), c[1].dtype())};
}

Extents each_byte() {
  Extents table(256);
  std::iota(table.begin(), table.end(), 0);
  return table;
}

Op case_op(std::string_view name, char from, char to) {
  return {name,
          [=](const Call& c) {
            c.choice("encoding", {""});
            Extents table = each_byte();
            std::iota(table.begin() + from, table.begin() + from + 26, to);
            return with_bytes_mapped(c.texts_at(0), table);
          },
          Handling::Plain};
}

// The ASCII characters of a pattern in RE2's syntax that is one class of them, such as [a-z.,].
std::optional<std::string> class_in(std::string_view pattern) {
  if (pattern == "[[:punct:]]") pattern = "[!-/:-@\\[-`{-~]";
  if (pattern.size() < 3 || pattern.front() != '[' || pattern.back() != ']' || pattern[1] == '^')
    return std::nullopt;
  pattern = pattern.substr(1, pattern.size() - 2);
  const auto take_character = [&]() -> int {
    const size_t length = pattern[0] == '\\' ? 2 : 1;
    const auto c = static_cast<unsigned char>(pattern[std::min(length, pattern.size()) - 1]);
    const bool is_plain =
        length == 2 ? pattern.size() > 1 && std::ispunct(c) : c != ']' && !pattern.starts_with("[:");
    pattern.remove_prefix(std::min(length, pattern.size()));
    return is_plain && c < 128 ? c : -1;
  };
  std::string members;
  while (!pattern.empty()) {
    const int first = take_character();
    int last = first;
    if (pattern.size() > 1 && pattern[0] == '-') {
      pattern.remove_prefix(1);
      last = take_character();
    }
    if (first < 0 || last < first) return std::nullopt;
    for (int c = first; c <= last; ++c) members += static_cast<char>(c);
  }
  return members;
}

Texts replace_class(const Call& c) {
  const std::string rewrite = c.text("rewrite");
  const std::optional<std::string> members = class_in(c.text("pattern"));
  require(members && rewrite.size() <= 1 && rewrite != "\\" && c.flag("replace_global", true),
          "the pattern '{}' is not supported; one class of ASCII characters is, with all its matches "
          "replaced by one character or none",
          c.text("pattern"));
  Extents table = each_byte();
  for (const char member : *members)
    table[member] = rewrite.empty() ? -1 : static_cast<unsigned char>(rewrite[0]);
  return with_bytes_mapped(c.texts_at(0), table);
}

Texts part_of_strings(const Call& c) {
  c.choice("unit", {"BYTE"});
  const Texts texts = c.texts_at(0);
  const Value lengths = texts.lengths();
  const Value position = cast(c[1], DType::I64);
  const Value count = cast(c[2], DType::I64);
  const Value first = select(position < 0, position + lengths, position);
  check_that((first >= 0) & (first <= lengths), "a position lies outside its string");
  const Value start = clip(first, 0, lengths);
  return texts.with_spans(
      spans_of(texts.starts() + start, select(count < 0, lengths - start, minimum(count, lengths - start))));
}

}  // namespace

Ops string_ops() {
  using enum Handling;
  using procedures::Name;
  return {
      {"AsString: precision scientific shortest width fill", as_string, Plain},
      {"StringToNumber: out_type",
       [](const Call& c) { return parsed_as(c.texts_at(0), c.dtype("out_type", DType::F32)); }, Plain},
      {"StringToHashBucket: num_buckets",
       [](const Call& c) { return in_buckets(c, hashed(Name::murmur_hash, c.texts_at(0))); }, Plain},
      {"StringToHashBucketFast: num_buckets",
       [](const Call& c) { return in_buckets(c, fingerprints(c.texts_at(0))); }, Plain},
      {"StringToHashBucketStrong: num_buckets key",
       [](const Call& c) {
         return in_buckets(c, hashed(Name::sip_hash, c.texts_at(0), {settings(c.integers("key", 2))}));
       },
       Plain},
      {"StringJoin: separator", join_inputs, Plain},
      {"ReduceJoin: keep_dims separator", join_axes, Plain},
      {"StringSplit: skip_empty; StringSplitV2: maxsplit", split_strings, Plain, "indices values shape"},
      {"StringNGrams: separator ngram_widths left_pad right_pad pad_width preserve_short_sequences",
       make_n_grams, Plain, "ngrams ngrams_splits"},
      case_op("StringLower: encoding", 'A', 'a'),
      case_op("StringUpper: encoding", 'a', 'A'),
      {"StaticRegexReplace: pattern rewrite replace_global", replace_class, Plain},
      {"StringStrip",
       [](const Call& c) { return c.texts_at(0).with_spans(hashed(Name::strip_spaces, c.texts_at(0))); },
       Plain},
      {"StringLength: unit",
       [](const Call& c) { return c.choice("unit", {"BYTE"}), cast(c.texts_at(0).lengths(), DType::I32); },
       Plain},
      {"Substr: unit", part_of_strings, Plain},
  };
}

}  // namespace ingot::tensorflow
