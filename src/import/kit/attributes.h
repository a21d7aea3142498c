#pragma once

#include <set>
#include <variant>

#include "ir/tensor.h"

namespace ingot {

// Bools are integers. The first alternative stands for the kinds that only one format has.
using AttributeValue = std::variant<std::monostate, int64_t, double, std::string, Extents,
                                    std::vector<double>, std::vector<std::string>>;

// Reads the attributes of a node. Each function throws an Error if the attribute is of another kind, or is
// absent and has no fallback.
//
// An op knows the attributes that its entry declares and those that it has asked for. A later release of a
// format may add one that changes what the op means, so any other is refused.
class Attributes {
 public:
  virtual ~Attributes() = default;

  bool has_attribute(std::string_view name) const { return ask(name).has_value(); }
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  bool flag(std::string_view name, bool fallback = false) const;
  // An axis of a tensor of this rank, counted from the front.
  int axis(int rank, std::optional<int64_t> fallback, std::string_view name = "axis") const;
  double real(std::string_view name, std::optional<float> fallback = {}) const;
  std::string text(std::string_view name) const;
  // A text that must be one of the choices. The first is the default.
  std::string choice(std::string_view name, std::initializer_list<const char*> choices) const;

  // Lists are empty if the attribute is absent.
  Extents integers(std::string_view name) const;
  std::vector<double> reals(std::string_view name) const;
  std::vector<std::string> texts(std::string_view name) const;
  // A list that must have `count` elements. If it is absent they are all `fallback`.
  Extents integers(std::string_view name, size_t count, std::optional<int64_t> fallback = {}) const;

  void declare(const std::vector<std::string>& names) { known_.insert(names.begin(), names.end()); }
  void require_known(std::string_view name) const;

 protected:
  // Nothing if the node lacks it.
  virtual std::optional<AttributeValue> attribute_value(std::string_view name) const = 0;

 private:
  std::optional<AttributeValue> ask(std::string_view name) const;
  template <class T>
  T read(std::string_view name, std::optional<T> fallback) const;

  mutable std::set<std::string, std::less<>> known_;
};

}  // namespace ingot
