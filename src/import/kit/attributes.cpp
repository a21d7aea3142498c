#include "import/kit/attributes.h"

#include "ir/ops.h"
#include "support/error.h"

namespace ingot {
namespace {

std::string_view kind_of(const AttributeValue& value) {
  constexpr std::array<std::string_view, std::variant_size_v<AttributeValue>> kKinds{
      "of another kind",    "an integer",       "a float",          "a string",
      "a list of integers", "a list of floats", "a list of strings"};
  return kKinds[value.index()];
}

}  // namespace

std::optional<AttributeValue> Attributes::ask(std::string_view name) const {
  known_.emplace(name);
  return attribute_value(name);
}

template <class T>
T Attributes::read(std::string_view name, std::optional<T> fallback) const {
  const std::optional<AttributeValue> value = ask(name);
  // An empty list may not tell the kind of its elements.
  if (fallback && (!value || (*value == AttributeValue(Extents()) && std::ranges::range<T>)))
    return *fallback;
  require(value.has_value(), "the attribute '{}' is missing", name);
  require(std::holds_alternative<T>(*value), "the attribute '{}' is {}, not {}", name, kind_of(*value),
          kind_of(T()));
  return std::get<T>(*value);
}

int64_t Attributes::integer(std::string_view name, std::optional<int64_t> fallback) const {
  return read(name, fallback);
}

bool Attributes::flag(std::string_view name, bool fallback) const {
  const int64_t value = integer(name, fallback);
  require(value == 0 || value == 1, "{} = {} is neither 0 nor 1", name, value);
  return value == 1;
}

int Attributes::axis(int rank, std::optional<int64_t> fallback, std::string_view name) const {
  return normalize_axis(integer(name, fallback), rank);
}

double Attributes::real(std::string_view name, std::optional<float> fallback) const {
  return read<double>(name, fallback);
}

std::string Attributes::text(std::string_view name) const { return read<std::string>(name, std::nullopt); }

std::string Attributes::choice(std::string_view name, std::initializer_list<const char*> choices) const {
  std::string chosen = has_attribute(name) ? text(name) : *choices.begin();
  require(std::ranges::find(choices, chosen) != choices.end(), "{} = '{}' is not supported; it may be '{}'",
          name, chosen, fmt::join(choices, "', '"));
  return chosen;
}

Extents Attributes::integers(std::string_view name) const { return read(name, std::optional(Extents())); }

std::vector<double> Attributes::reals(std::string_view name) const {
  return read(name, std::optional(std::vector<double>()));
}

std::vector<std::string> Attributes::texts(std::string_view name) const {
  return read(name, std::optional(std::vector<std::string>()));
}

Extents Attributes::integers(std::string_view name, size_t count, std::optional<int64_t> fallback) const {
  Extents values = integers(name);
  if (values.empty() && fallback) values.assign(count, *fallback);
  require(values.size() == count, "the attribute '{}' has {} elements, not {}", name, values.size(), count);
  return values;
}

void Attributes::require_known(std::string_view name) const {
  if (known_.contains(name)) return;
  fail("the attribute '{}' is not known{}", name,
       known_.empty() ? "" : fmt::format("; those that are: {}", fmt::join(known_, ", ")));
}

}  // namespace ingot
