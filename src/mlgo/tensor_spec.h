#pragma once

#include <nlohmann/json.hpp>

namespace ingot::mlgo {

// A tensor as LLVM describes it.
struct TensorSpec {
  std::string name;
  std::string type;  // As C spells it.
  int port = 0;
  std::vector<int64_t> shape;

  bool operator==(const TensorSpec&) const = default;
  size_t bytes() const;
  std::string dtype() const;  // NumPy's name.
  std::string text() const;
};

// Throws an Error for an unknown type or an absurd size.
void from_json(const nlohmann::json& json, TensorSpec& spec);
void to_json(nlohmann::json& json, const TensorSpec& spec);

// Tensors that follow one another without padding.
struct Layout {
  std::vector<TensorSpec> tensors;

  size_t bytes() const { return offset_of(tensors.size()); }
  size_t offset_of(size_t index) const;
  // Gives the number of tensors if there is none of that name.
  size_t index_of(std::string_view name) const;
  // The bytes of one tensor, which must exist and have that type.
  std::string_view find(std::string_view record, std::string_view name, std::string_view type) const;
};

}  // namespace ingot::mlgo
