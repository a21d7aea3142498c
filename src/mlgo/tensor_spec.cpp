#include "mlgo/tensor_spec.h"

#include <fmt/ranges.h>

#include <cmath>

#include "support/error.h"

namespace ingot::mlgo {
namespace {

struct ElementType {
  std::string_view type, dtype;
  size_t bytes;
};

const ElementType& element_type(std::string_view type) {
  static constexpr ElementType kTypes[] = {
      {"float", "float32", 4}, {"double", "float64", 8},  {"int8_t", "int8", 1},   {"uint8_t", "uint8", 1},
      {"int16_t", "int16", 2}, {"uint16_t", "uint16", 2}, {"int32_t", "int32", 4}, {"uint32_t", "uint32", 4},
      {"int64_t", "int64", 8}, {"uint64_t", "uint64", 8}};
  const auto* found = std::ranges::find(kTypes, type, &ElementType::type);
  require(found != std::end(kTypes), "'{}' is not one of LLVM's tensor types, such as int64_t and float",
          type);
  return *found;
}

}  // namespace

size_t TensorSpec::bytes() const {
  constexpr size_t kLargest = size_t{1} << 26;
  size_t total = element_type(type).bytes;
  for (const int64_t size : shape) {
    require(size > 0 && static_cast<size_t>(size) <= kLargest / total,
            "the shape of '{}' is empty or too large", name);
    total *= size;
  }
  return total;
}

std::string TensorSpec::dtype() const { return std::string(element_type(type).dtype); }
std::string TensorSpec::text() const { return fmt::format("{}[{}]", dtype(), fmt::join(shape, ", ")); }

void from_json(const nlohmann::json& json, TensorSpec& spec) {
  const auto is_whole = [](const nlohmann::json& entry) {
    const auto number = entry.get<double>();
    return std::abs(number) <= INT32_MAX && number == std::floor(number);
  };
  require(is_whole(json.at("port")) && std::ranges::all_of(json.at("shape"), is_whole),
          "the port and the sizes of '{}' must be 32-bit integers", json.at("name").get<std::string>());
  spec = {json.at("name"), json.at("type"), json.at("port"), json.at("shape")};
  spec.bytes();
}

void to_json(nlohmann::json& json, const TensorSpec& spec) {
  json = {{"name", spec.name}, {"type", spec.type}, {"port", spec.port}, {"shape", spec.shape}};
}

size_t Layout::offset_of(size_t index) const {
  size_t offset = 0;
  for (size_t i = 0; i < index; ++i) offset += tensors[i].bytes();
  return offset;
}

size_t Layout::index_of(std::string_view name) const {
  return std::ranges::find(tensors, name, &TensorSpec::name) - tensors.begin();
}

std::string_view Layout::find(std::string_view record, std::string_view name, std::string_view type) const {
  const size_t index = index_of(name);
  require(index < tensors.size() && tensors[index].type == type, "clang sends no feature '{}' of type {}",
          name, type);
  return record.substr(offset_of(index), tensors[index].bytes());
}

}  // namespace ingot::mlgo
