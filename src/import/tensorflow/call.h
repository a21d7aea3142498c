#pragma once

#include "import/tensorflow/session.h"

namespace ingot::tensorflow {

// One node being lowered. Its accessors throw an Error if the node lacks what is asked for. An attribute's
// fallback is TensorFlow's default, which files leave out.
struct Call {
  Session& session;
  const Scope& scope;
  const SourceNode& node;
  Data inputs;

  size_t size() const { return inputs.size(); }
  const Datum& input(size_t position) const;
  // An input that must be of one kind.
  Value operator[](size_t position) const;
  Values tensors(size_t begin = 0, size_t end = SIZE_MAX) const;
  Complex complex(size_t position) const;
  List list(size_t position) const;
  Resource resource(size_t position) const;
  const std::vector<std::string>& strings(size_t position) const;
  // The contents of the variable that is the first input.
  Value variable() const;

  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  bool flag(std::string_view name, bool fallback = false) const { return integer(name, fallback) != 0; }
  double real(std::string_view name, std::optional<float> fallback = {}) const;
  std::string text(std::string_view name, const char* fallback = nullptr) const;
  // A text that must be one of the choices. The first is the default.
  std::string choice(std::string_view name, std::initializer_list<const char*> choices) const;
  // Empty if the attribute is absent.
  const Attribute& attribute(std::string_view name) const;
  ElementType element_type(std::string_view name, std::optional<int> fallback = {}) const;
  DType dtype(std::string_view name, std::optional<DType> fallback = {}) const;

  // Lowers a library function in place.
  Data invoke(const std::string& function, const Data& arguments) const;
  // An obstacle at this node, caused also by the poison among `causes`.
  Poison fault(const Error& error, const Data& causes = {}) const;
};

}  // namespace ingot::tensorflow
