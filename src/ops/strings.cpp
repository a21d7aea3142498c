#include "ops/strings.h"

#include "ir/builder.h"
#include "ir/measuring.h"
#include "ops/maths.h"
#include "ops/movement.h"

namespace ingot {
namespace {

using procedures::kSpanBits;
using procedures::Name;

// What the default limits allow for, beside limits::kDefaultSize. Room that is not used is never touched.
constexpr int64_t kBytesOfAllStrings = 1 << 20;
constexpr int64_t kBytesOfAString = 4096;
constexpr int64_t kWordsOfAString = 256;

Value bytes_constant(std::string_view bytes) {
  return constant(Tensor::from_bytes(DType::U8, {std::ssize(bytes)}, bytes));
}

Dim room_for_strings(const Shape& shape) { return kBytesOfAllStrings + product(shape) * kBytesOfAString; }

Value spans_end_to_end(const Ragged& bytes, const Shape& shape) {
  return reshape(spans_of(bytes.starts(), bytes.counts), shape);
}

}  // namespace

Value run_procedure(Name name, const Values& operands, const Type& result) {
  Builder& builder = Builder::current();
  const Value value = builder.add(Procedure{name, result}, operands);
  require(builder.has_procedures || !value.as<Procedure>(),
          "strings are not supported on a GPU or in place of XLA; give --feed for the numbers that are made "
          "from them");
  return value;
}

Value settings(const std::vector<int64_t>& words) { return integer_vector(DType::I64, words); }

Value spans_of(Value starts, Value lengths) { return cast(starts << kSpanBits | lengths, DType::U64); }

Texts Texts::constants(const Extents& shape, const std::vector<std::string_view>& strings) {
  std::string heap;
  Tensor spans(DType::U64, shape);
  expect(spans.size() == std::ssize(strings), "strings must fill the tensor");
  for (int64_t i = 0; const std::string_view text : strings) {
    spans.set_integer(i++, std::ssize(heap) << kSpanBits | std::ssize(text));
    heap += text;
    require(std::ssize(heap) <= limits::kConstantBytes, "a constant of strings is over the limit of 1 GiB");
  }
  return {bytes_constant(heap), constant(spans)};
}

Texts Texts::from_port(Value port) {
  if (const auto* known = port.as<Constant>()) return constants(known->value.shape(), known->value.strings());
  const Value sizes = run_procedure(Name::sizes_of_texts, {port}, {DType::I64, {product(port.shape())}});
  const Ragged bytes = Ragged::of_counts(sizes, room_for_strings(port.shape()));
  return {run_procedure(Name::bytes_of_texts, {port}, {DType::U8, {bytes.total}}),
          spans_end_to_end(bytes, port.shape())};
}

Value Texts::to_port(int64_t number) const {
  // A string cannot be copied from one output to another, so the number keeps equal ones from being merged.
  return run_procedure(Name::texts_of_spans, {heap, spans, settings({number})}, {DType::String, shape()});
}

Value Texts::starts() const { return cast(spans >> kSpanBits, DType::I64); }
Value Texts::lengths() const { return cast(spans & UINT32_MAX, DType::I64); }

std::vector<Texts> on_one_heap(std::vector<Texts> all) {
  Values heaps;
  std::vector<Dim> starts{0};
  for (Texts& texts : all) {
    const auto place = std::ranges::find(heaps, texts.heap) - heaps.begin();
    if (place == std::ssize(heaps) && texts.heap.dim(0) != 0) {
      heaps.push_back(texts.heap);
      starts.push_back(starts.back() + texts.heap.dim(0));
    }
    if (place > 0 && texts.heap.dim(0) != 0)
      texts.spans = texts.spans + (size_scalar(starts[place], DType::U64) << kSpanBits);
  }
  require_at_most(starts.back(), UINT32_MAX, "the strings have more than 4 GiB");
  for (Texts& texts : all) texts = {heaps.empty() ? texts.heap : concat(heaps, 0), texts.spans};
  return all;
}

std::vector<std::string> strings_of(const Texts& texts) {
  const Tensor heap = constant_of(texts.heap);
  const std::string_view bytes(reinterpret_cast<const char*>(heap.data()), heap.size());
  std::vector<std::string> strings;
  for (const int64_t span : constant_of(texts.spans).integers())
    strings.emplace_back(bytes.substr(std::min<size_t>(span >> kSpanBits, bytes.size()), span & UINT32_MAX));
  return strings;
}

Value equal(const Texts& a, const Texts& b) {
  const Shape shape = broadcast_shapes(a.shape(), b.shape());
  return run_procedure(Name::are_equal,
                       {a.heap, broadcast_to(a.spans, shape), b.heap, broadcast_to(b.spans, shape)},
                       {DType::Bool, shape});
}

Value hashed(Name hash, const Texts& texts, const Values& more) {
  return run_procedure(hash, joined(Values{texts.heap, texts.spans}, more), texts.spans.type());
}

Value fingerprints(const Texts& texts) {
  return texts.integers ? run_procedure(Name::fingerprint_digits, {texts.integers}, texts.spans.type())
                        : hashed(Name::fingerprint, texts);
}

Texts joined_along_last(const Texts& pieces, const std::string& separator) {
  const Shape shape = part(pieces.shape(), 0, pieces.shape().size() - 1);
  Texts all = pieces;
  if (!separator.empty()) {
    const std::vector<Texts> both = on_one_heap({pieces, Texts::constants({}, {separator})});
    const Value before = select(positions_along(pieces.shape(), -1) > 0, both[1].spans, 0);
    all = both[0].with_spans(
        merge_axes(stack({broadcast_to(before, pieces.shape()), both[0].spans}, -1), std::ssize(shape), 2));
  }
  const Ragged bytes = Ragged::of_counts(flatten(sum(all.lengths(), {-1})), room_for_strings(shape));
  return {run_procedure(Name::bytes_of_spans, {all.heap, all.spans}, {DType::U8, {bytes.total}}),
          spans_end_to_end(bytes, shape)};
}

Texts joined_elementwise(std::vector<Texts> all, const std::string& separator) {
  all = on_one_heap(all);
  Shape shape;
  for (const Texts& texts : all) shape = broadcast_shapes(shape, texts.shape());
  Values pieces;
  for (const Texts& texts : all) pieces.push_back(broadcast_to(texts.spans, shape));
  return joined_along_last(all[0].with_spans(stack(pieces, -1)), separator);
}

Texts with_bytes_mapped(const Texts& texts, const std::vector<int64_t>& table) {
  const Value mapped =
      gather(constant(Tensor::from_integers(DType::I32, {256}, table)), {cast(texts.heap, DType::I32)}, 0);
  if (std::ranges::min(table) >= 0) return {cast(mapped, DType::U8), texts.spans};
  const Value is_kept = mapped >= 0;
  const Value kept = scan(ScalarOp::Add, cast(is_kept, DType::I32), 0);
  const auto kept_before = [&](Value place) {
    return cast(select(place > 0, gather(kept, {place - 1}, 0), 0), DType::I64);
  };
  const Value starts = kept_before(texts.starts());
  return {scatter(zeros(texts.heap.type()), cast(mapped, DType::U8), {select(is_kept, kept - 1, -1)},
                  std::nullopt),
          spans_of(starts, kept_before(texts.starts() + texts.lengths()) - starts)};
}

Words split_into_words(const Texts& texts, procedures::Splitting splitting, const std::string& separator,
                       int64_t cuts) {
  require(texts.spans.rank() == 1, "strings of shape {} stand where a vector is needed", texts.shape());
  const Values operands{texts.heap, texts.spans, bytes_constant(separator),
                        settings({static_cast<int64_t>(splitting), cuts})};
  const Ragged rows =
      Ragged::of_counts(run_procedure(Name::count_words, operands, {DType::I64, texts.shape()}),
                        texts.spans.dim(0) * kWordsOfAString);
  return {texts.with_spans(run_procedure(Name::find_words, operands, {DType::U64, {rows.total}})), rows};
}

Texts written_out(Value numbers, int64_t decimals, int64_t width, char fill) {
  require(decimals >= 0 && decimals <= 60 && width <= 1000,
          "a precision over 60 or a width over 1,000 is not supported");
  width = std::max<int64_t>(width, 0);
  const DType dtype = numbers.dtype();
  const int64_t longest = !is_float(dtype) ? 20 : (dtype == DType::F64 ? 311 : 41) + decimals;
  const int64_t pitch = 2 + std::max(width, longest);
  const Value words =
      is_float(dtype) ? bitcast(cast(numbers, DType::F64), DType::I64) : cast(numbers, DType::I64);
  const Dim count = product(numbers.shape());
  const Value lines =
      run_procedure(is_float(dtype) ? Name::write_decimals : Name::write_integers,
                    {words, settings({is_float(dtype) ? decimals : dtype == DType::U64, width, fill})},
                    {DType::U8, {count, pitch}});
  const Value lengths = cast(take(lines, 1, 0), DType::I64) | cast(take(lines, 1, 1), DType::I64) << 8;
  const bool is_plain = !is_float(dtype) && dtype != DType::U64 && width == 0;
  return {flatten(lines), reshape(spans_of(iota(DType::I64, count) * pitch + 2, lengths), numbers.shape()),
          is_plain ? words : Value{}};
}

Value parsed_as(const Texts& texts, DType dtype) {
  require(is_integer(dtype) || dtype == DType::F32 || dtype == DType::F64, "a string cannot be read as {}",
          dtype);
  const Value format = is_float(dtype)
                           ? settings({fraction_bits(dtype), bits_of(dtype) - 1 - fraction_bits(dtype)})
                           : settings({min_integer(dtype), max_integer(dtype)});
  const Value pairs =
      run_procedure(is_float(dtype) ? Name::read_decimals : Name::read_integers,
                    {texts.heap, texts.spans, format}, {DType::I64, joined(texts.shape(), Shape{2})});
  check_that(take(pairs, -1, 1) > 0, fmt::format("a string is no {}", dtype));
  return bitcast(cast(take(pairs, -1, 0), signed_of_size(size_of(dtype))), dtype);
}

}  // namespace ingot
