#include "import/tensorflow/declared.h"

#include <array>

namespace ingot::tensorflow {
namespace {

ElementType type_at(const Attribute* list, size_t position) {
  return list && position < list->types.size() ? list->types[position] : ElementType{};
}

// A parser gives the indices, values and shapes of its sparse features, and then the dense ones.
ElementType parsed_type(const SourceNode& node, size_t output) {
  const Attribute* sparse = node.find("sparse_types");
  const size_t count = sparse ? sparse->types.size() : 0;
  if (output >= 3 * count) return type_at(node.find("Tdense"), output - 3 * count);
  return output / count == 1 ? type_at(sparse, output - count) : ElementType{ElementType::kInt64};
}

// Ops whose type is fixed, or has a default that is not the type `T` of their input.
std::optional<int> usual_type(std::string_view op) {
  static const std::vector<std::pair<int, std::vector<std::string_view>>> kTypes{
      {ElementType::kBool,
       {"All", "Any", "ApproximateEqual", "Equal", "Greater", "GreaterEqual", "IsFinite", "IsInf", "IsNan",
        "Less", "LessEqual", "LogicalAnd", "LogicalNot", "LogicalOr", "NotEqual", "RegexFullMatch",
        "StaticRegexFullMatch"}},
      {ElementType::kInt32,
       {"Bucketize", "LowerBound", "Rank", "Shape", "Size", "StringLength", "UpperBound"}},
      {ElementType::kInt64,
       {"ArgMax", "ArgMin", "Multinomial", "StringToHashBucket", "StringToHashBucketFast",
        "StringToHashBucketStrong", "Where"}},
      {ElementType::kFloat,
       {"Angle", "ComplexAbs", "Imag", "Real", "ResizeBicubic", "ResizeBilinear", "StringToNumber"}},
      {ElementType::kString, {"AsString"}},
      {ElementType::kUint8,
       {"DecodeBmp", "DecodeGif", "DecodeImage", "DecodeJpeg", "DecodePng", "PopulationCount"}},
  };
  for (const auto& [code, ops] : kTypes) {
    if (std::ranges::find(ops, op) != ops.end()) return code;
  }
  return std::nullopt;
}

}  // namespace

ElementType declared_type(const SourceNode& node, int output) {
  if (node.outputs_ambiguous) return {};
  if (const Attribute* items = node.find("element_dtype")) {
    const bool reads = std::ranges::any_of(std::array{"ConcatV2", "Gather", "GetItem", "Stack"},
                                           [&](const char* end) { return node.op.ends_with(end); });
    if (reads) return type_at(items, output);
    return node.op == "TensorListPopBack" && output == 1 ? type_at(items, 0)
                                                         : ElementType{ElementType::kVariant};
  }
  if (node.find("Tdense")) return parsed_type(node, output);
  for (const char* name :
       {"Tout", "out_type", "OUT_TYPE", "output_type", "output_dtype", "DstT", "dtype", "type", "Tparams"}) {
    if (const Attribute* types = node.find(name)) return type_at(types, output);
  }
  if (const auto code = usual_type(node.op)) return {*code};
  const bool alike = node.op == "Split" || node.op == "SplitV" || node.op == "Unpack" || node.op == "Switch";
  return type_at(node.find("T"), alike ? 0 : output);
}

DeclaredShape declared_shape(const SourceNode& node, int output) {
  const Attribute* own = is_placeholder(node) ? node.find("shape") : nullptr;
  for (const Attribute* shapes : {own, node.find("_output_shapes")}) {
    if (shapes && output < std::ssize(shapes->shapes) && shapes->shapes[output])
      return shapes->shapes[output];
  }
  return std::nullopt;
}

bool is_placeholder(const SourceNode& node) { return node.op.starts_with("Placeholder"); }

}  // namespace ingot::tensorflow
