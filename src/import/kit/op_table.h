#pragma once

#include <map>

#include "import/kit/datum.h"
#include "ops/maths.h"

namespace ingot {

// What lowering an op gives: one datum, or several.
template <class Datum>
struct OpResults {
  template <std::convertible_to<Datum> T>
  OpResults(const T& one) : data{Datum(one)} {}                      // NOLINT(google-explicit-constructor)
  OpResults(const Values& many) : data(many.begin(), many.end()) {}  // NOLINT(google-explicit-constructor)
  OpResults(std::vector<Datum> many) : data(std::move(many)) {}      // NOLINT(google-explicit-constructor)

  std::vector<Datum> data;
};

// The attributes of each op in a declaration such as "Conv2D: strides padding; Sum Mean: keep_dims; Neg".
std::map<std::string, std::vector<std::string>> declared_ops(std::string_view declaration);

// A format's ops by name. An Op has a `declaration` of the ops that it lowers.
template <class Op>
class OpTable {
 public:
  struct Entry : Op {
    std::vector<std::string> attributes;
  };

  explicit OpTable(const std::vector<Op>& ops) {
    for (const Op& op : ops) {
      for (const auto& [name, attributes] : declared_ops(op.declaration))
        expect(entries_.emplace(name, Entry{op, attributes}).second, "an op has one lowering");
    }
  }

  // Null if there is none.
  const Entry* find(std::string_view name) const {
    const auto found = entries_.find(name);
    return found == entries_.end() ? nullptr : &found->second;
  }

  // Sorted.
  std::vector<std::string> names() const {
    std::vector<std::string> all;
    all.reserve(entries_.size());
    for (const auto& [name, entry] : entries_) all.push_back(name);
    return all;
  }

 private:
  std::map<std::string, Entry, std::less<>> entries_;
};

// Lowers an op with its half inputs widened. If `result` is a half type, float32 results are rounded to it.
template <class Op, class Call>
auto lower_in_float32(const Op& op, Call& call, DType result) {
  for (auto& input : call.inputs) {
    if (auto* value = std::get_if<Value>(&input)) *value = widen(*value);
  }
  auto outputs = op.lower(call).data;
  for (auto& output : outputs) {
    auto* value = std::get_if<Value>(&output);
    if (is_half(result) && value && *value && value->dtype() == DType::F32) *value = cast(*value, result);
  }
  return outputs;
}

// Lowers an op on one part of its complex inputs.
template <class Op, class Call>
auto lower_on_part(const Op& op, Call call, Value Complex::* part) {
  for (auto& input : call.inputs) {
    if (holds<Complex>(input)) input = Value(std::get<Complex>(input).*part);
  }
  return op.lower(call).data;
}

// For an op that is linear, or only moves elements.
template <class Op, class Call>
auto lower_by_parts(const Op& op, const Call& call) {
  auto outputs = lower_on_part(op, call, &Complex::re);
  const auto imaginary = lower_on_part(op, call, &Complex::im);
  for (size_t i = 0; i < outputs.size(); ++i)
    outputs[i] = Complex{as_kind<Value>(outputs[i]), as_kind<Value>(imaginary[i])};
  return outputs;
}

}  // namespace ingot
