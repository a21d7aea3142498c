#include "import/tensorflow/datum.h"

#include "ops/movement.h"

namespace ingot::tensorflow {
namespace {

// A constant from a vector whose last element repeats to fill the shape.
Value filled_constant(const Tensor& values, const Extents& shape) {
  const int64_t given = values.size();
  const int64_t count = product(shape);
  if (given == count) return constant(values.dense().reshaped(shape));
  if (given == 0) return zeros({values.dtype(), shape_of(shape)});
  if (given == 1) return broadcast_to(constant(values.dense().reshaped({})), shape_of(shape));
  require(count <= limits::kConstantBytes / size_of(values.dtype()),
          "a constant of shape {} is over the limit of 1 GiB", shape_of(shape));
  const Tensor whole = values.view({count}, {0}, (given - 1) * values.strides()[0]).clone();
  whole.view({given}, {1}, 0).assign(values);
  return constant(whole.reshaped(shape));
}

}  // namespace

void List::set_capacity(const Dim& capacity) {
  const Dim kept = dim_of(length);
  if (items) items = pad_with_zeros(slice(items, 0, 0, kept), 0, 0, capacity - kept);
  reserved = items ? 0 : capacity;
}

Datum datum_of(const Literal& literal) {
  require(literal.defect.empty(), "{}", literal.defect);
  if (literal.type.code == ElementType::kString) return Strings{&literal};
  if (literal.type.real()) return filled_constant(literal.values, literal.shape);
  require(literal.type.complex_part().has_value(), "tensors of type {} are not supported",
          literal.type.name());
  const auto half = [&](int64_t first) {
    return filled_constant(literal.values.view({literal.values.size() / 2}, {2}, first), literal.shape);
  };
  return Complex{half(0), half(1)};
}

Datum loaded(const Datum& datum) {
  const auto* stored = std::get_if<Stored>(&datum);
  return stored ? datum_of((*stored->read)()) : datum;
}

Texts as_texts(const Datum& datum, std::string_view what) {
  if (!holds<Strings>(datum)) return as_kind<Texts>(datum, what);
  const Literal& literal = *std::get<Strings>(datum).literal;
  std::vector<std::string_view> strings(literal.strings.begin(), literal.strings.end());
  if (strings.size() <= 1) {
    const Texts one = Texts::constants({}, {strings.empty() ? "" : strings[0]});
    return one.with_spans(broadcast_to(one.spans, shape_of(literal.shape)));
  }
  // The last one repeats.
  const Texts given = Texts::constants({std::ssize(strings)}, strings);
  const Tensor spans = constant_of(given.spans);
  return given.with_spans(
      filled_constant(spans.view({std::min(spans.size(), product(literal.shape))}, {1}, 0), literal.shape));
}

Datum rearranged(const Datum& datum, const std::function<Value(Value)>& change, std::string_view what) {
  if (!is_text(datum)) return change(as_kind<Value>(datum, what));
  const Texts texts = as_texts(datum);
  return texts.with_spans(change(texts.spans));
}

Values components_of(const Datum& datum) {
  if (const auto* value = std::get_if<Value>(&datum)) return {*value};
  if (const auto* z = std::get_if<Complex>(&datum)) return {z->re, z->im};
  if (const auto* texts = std::get_if<Texts>(&datum)) return {texts->heap, texts->spans};
  if (const auto* list = std::get_if<List>(&datum)) return {list->items, list->length};
  return {};
}

Datum with_components(Datum datum, const Values& components) {
  if (holds<Value>(datum)) return components[0];
  if (holds<Complex>(datum)) return Complex{components[0], components[1]};
  if (holds<Texts>(datum)) return Texts{components[0], components[1]};
  if (auto* list = std::get_if<List>(&datum)) {
    list->items = components[0];
    list->length = components[1];
  }
  return datum;
}

}  // namespace ingot::tensorflow
