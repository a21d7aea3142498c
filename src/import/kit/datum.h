#pragma once

#include <variant>

#include "ops/fourier.h"
#include "support/error.h"

// What flows along the edges of a model while it is lowered. A format's Datum is a variant of Unset, Value,
// Poison, and kinds of its own, each of which has a kKind for messages.
namespace ingot {

// An omitted input, or a place that nothing has written.
struct Unset {
  static constexpr std::string_view kKind = "nothing";

  bool operator==(const Unset&) const = default;
};

// Stands for a result that could not be lowered, and is thrown at an op that reads it. It is an obstacle only
// if an output or a variable comes to hold it.
struct Poison {
  static constexpr std::string_view kKind = "nothing";
  int fault;  // Its place in the FaultLog.

  bool operator==(const Poison&) const = default;
};

template <class T>
inline constexpr auto holds = [](const auto& datum) { return std::holds_alternative<T>(datum); };

template <class T>
inline constexpr std::string_view kKindOf = T::kKind;
template <>
inline constexpr std::string_view kKindOf<Value> = "a tensor of real numbers";
template <>
inline constexpr std::string_view kKindOf<Complex> = "a complex tensor";

template <class... Kinds>
std::string describe(const std::variant<Kinds...>& datum) {
  if (holds<Value>(datum)) return "a tensor of " + std::get<Value>(datum).type().text();
  return std::string(std::array{kKindOf<Kinds>...}[datum.index()]);
}

// Throws the datum if it is poison, and an Error if it is anything else but a T.
template <class T, class Datum>
const T& as_kind(const Datum& datum, std::string_view what = "a value") {
  if (const auto* poison = std::get_if<Poison>(&datum)) throw Poison(*poison);
  if (!holds<T>(datum)) fail("{} is {}, but only {} is supported", what, describe(datum), kKindOf<T>);
  return std::get<T>(datum);
}

}  // namespace ingot
