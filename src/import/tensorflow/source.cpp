#include "import/tensorflow/source.h"

#include "support/parse_number.h"

namespace ingot::tensorflow {

ElementType ElementType::of(DType dtype) {
  ElementType type;
  while (type.real() != dtype) ++type.code;
  return type;
}

std::optional<DType> ElementType::real() const {
  using enum DType;
  static const std::map<int, DType> kTypes{{1, F32},  {2, F64},   {3, I32},  {4, U8},   {5, I16},  {6, I8},
                                           {9, I64},  {10, Bool}, {11, I8},  {12, U8},  {13, I32}, {14, BF16},
                                           {15, I16}, {16, U16},  {17, U16}, {19, F16}, {22, U32}, {23, U64}};
  const auto found = kTypes.find(code);
  return found == kTypes.end() ? std::nullopt : std::optional(found->second);
}

std::optional<DType> ElementType::complex_part() const {
  if (code == 8) return DType::F32;
  return code == 18 ? std::optional(DType::F64) : std::nullopt;
}

std::string ElementType::name() const {
  if (const auto dtype = real()) return std::string(name_of(*dtype));
  if (const auto dtype = complex_part()) return fmt::format("complex{}", 2 * bits_of(*dtype));
  switch (code) {
    case kString: return "string";
    case 20: return "resource";
    case kVariant: return "variant";
    default: return fmt::format("DataType {}", code);
  }
}

const Attribute* SourceNode::find(std::string_view attribute) const {
  const auto found = attributes.find(attribute);
  return found == attributes.end() ? nullptr : &found->second;
}

std::string SourceNode::text(std::string_view attribute) const {
  const Attribute* found = find(attribute);
  const auto* text = found ? std::get_if<std::string>(&found->value) : nullptr;
  return text ? *text : "";
}

std::string SourceNode::tensor_name(int output) const {
  return output == 0 ? name : fmt::format("{}:{}", name, output);
}

// Nodes with the same shared name stand for one resource. Eager execution has one name for "not shared".
std::string SourceNode::resource_name(const std::string& path) const {
  constexpr std::string_view kAnonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
  const std::string shared = text("shared_name");
  const std::string own = shared.empty() || shared == kAnonymous ? path + name : shared;
  return text("container").empty() ? own : text("container") + "/" + own;
}

std::optional<Edge> Function::find(const std::string& tensor) const {
  const size_t colon = tensor.rfind(':');
  const auto output = colon == std::string::npos ? 0 : parse_number<int>(tensor.substr(colon + 1));
  if (!output || *output < 0) return std::nullopt;
  const auto found = node_by_name.find(tensor.substr(0, colon));
  return found == node_by_name.end() ? std::nullopt : std::optional(Edge{found->second, *output});
}

const Function* MetaGraph::callee(const SourceNode& node) const {
  const bool partitioned = node.op == "PartitionedCall" || node.op == "StatefulPartitionedCall";
  const auto found = library.find(partitioned ? node.text("f") : node.op);
  return found == library.end() ? nullptr : &found->second;
}

}  // namespace ingot::tensorflow
