#include "import/onnx/decode.h"

#include <fstream>

#include "import/axes.h"
#include "import/bulk_fields.h"
#include "import/external_file.h"
#include "onnx/onnx.pb.h"
#include "ops/packed_weights.h"
#include "support/parse_number.h"

namespace ingot::onnx {
namespace {

std::string name_of_type(int64_t code) {
  constexpr std::array kNames = {"undefined",      "float32",  "uint8",        "int8",           "uint16",
                                 "int16",          "int32",    "int64",        "string",         "bool",
                                 "float16",        "float64",  "uint32",       "uint64",         "complex64",
                                 "complex128",     "bfloat16", "float8e4m3fn", "float8e4m3fnuz", "float8e5m2",
                                 "float8e5m2fnuz", "uint4",    "int4",         "float4e2m1",     "float8e8m0",
                                 "uint2",          "int2",     "float6e2m3",   "float6e3m2"};
  return code >= 0 && code < std::ssize(kNames) ? kNames[code] : fmt::format("number {}", code);
}

Tensor read_inline(const ModelFile& file, const proto::Tensor& stored, DType dtype, const Extents& shape) {
  using Stored = proto::Tensor;
  if (const auto raw = BulkField::of(file, stored, Stored::kRawDataFieldNumber))
    return raw->as_bytes(dtype, shape);
  if (stored.has_raw_data()) return Tensor::from_bytes(dtype, shape, stored.raw_data());
  const auto from = [&](const auto& list, int number) {
    // Half types are stored as their bits.
    const Tensor elements = listed_elements(file, stored, list, number, is_half(dtype) ? DType::U16 : dtype);
    require(elements.size() == product(shape), "{} elements do not make a tensor of shape {}",
            elements.size(), shape_of(shape));
    return elements.reshaped(shape).reinterpreted(dtype);
  };
  switch (dtype) {
    case DType::F32: return from(stored.float_data(), Stored::kFloatDataFieldNumber);
    case DType::F64: return from(stored.double_data(), Stored::kDoubleDataFieldNumber);
    case DType::I64: return from(stored.int64_data(), Stored::kInt64DataFieldNumber);
    case DType::U32:
    case DType::U64: return from(stored.uint64_data(), Stored::kUint64DataFieldNumber);
    default: return from(stored.int32_data(), Stored::kInt32DataFieldNumber);
  }
}

int64_t byte_count(const std::string& text) {
  const int64_t count = parse_number<int64_t>(text).value_or(-1);
  require(count >= 0, "'{}' is not an offset or a length of external data", text);
  return count;
}

}  // namespace

DType dtype_numbered(int64_t code) {
  const std::optional<DType> dtype = dtype_named(name_of_type(code));
  if (!dtype) fail("the element type {} is not supported", name_of_type(code));
  return *dtype;
}

bool has_four_bits(const proto::Tensor& stored) { return name_of_type(stored.data_type()).ends_with("int4"); }

TensorDeclaration declaration_of(const proto::ValueInfo& info) {
  if (!info.type().has_tensor_type())
    return {info.name(), info.has_type() ? "sequence, map or optional" : name_of_type(0), {}};
  const proto::ValueInfo::TensorType& type = info.type().tensor_type();
  TensorDeclaration declaration{info.name(), name_of_type(type.elem_type()), {}};
  if (!type.has_shape()) return declaration;
  std::vector<DeclaredAxis>& shape = declaration.shape.emplace();
  for (const auto& axis : type.shape().dim()) {
    const std::string name = is_no_name(axis.dim_param()) ? "" : axis.dim_param();
    // Some exporters write -1 for an open axis.
    const bool fixed = axis.has_dim_value() && axis.dim_value() >= 0;
    shape.push_back(fixed ? DeclaredAxis{axis.dim_value(), ""} : DeclaredAxis{{}, name});
  }
  return declaration;
}

Tensor TensorReader::read_external(const proto::Tensor& stored, DType dtype, const Extents& shape) {
  std::map<std::string, std::string> entries;
  for (const auto& entry : stored.external_data()) entries[entry.key()] = entry.value();
  const std::string& location = entries["location"];
  const int64_t offset = entries.contains("offset") ? byte_count(entries["offset"]) : 0;
  const int64_t bytes = product(shape) * size_of(dtype);
  require(!entries.contains("length") || byte_count(entries["length"]) == bytes,
          "the length of the external data in '{}' does not fit the shape {}", location, shape_of(shape));
  const ExternalFile found = find_external_file(model_, location);
  external_files_.insert(found.named);
  require(std::ifstream(found.real).is_open(), "cannot read the external data '{}'", location);
  require(offset <= static_cast<int64_t>(std::filesystem::file_size(found.real)) - bytes,
          "the external data '{}' is truncated", location);
  return stored_.read(dtype, shape, found.real, offset);
}

const Tensor& TensorReader::read(const proto::Tensor& stored, bool widens) {
  if (const auto found = decoded_.find(&stored); found != decoded_.end()) return found->second;
  const bool is_packed = widens && has_four_bits(stored);
  const DType dtype = is_packed ? DType::U8 : dtype_numbered(stored.data_type());
  const Extents shape(stored.dims().begin(), stored.dims().end());
  double bytes = size_of(dtype);
  for (const int64_t size : shape) bytes *= static_cast<double>(std::max<int64_t>(size, 1));
  require(std::ssize(shape) <= limits::kRank &&
              std::ranges::all_of(shape, [](int64_t size) { return size >= 0; }),
          "a tensor cannot have the shape {}", shape_of(shape));
  const bool can_be_outsized =
      stored.data_location() == proto::Tensor::EXTERNAL && !is_packed && dtype != DType::Bool;
  const int64_t limit = can_be_outsized ? limits::kWeightBytes : limits::kConstantBytes;
  require(bytes <= static_cast<double>(limit), "a constant of shape {} is over the limit of {} GiB",
          shape_of(shape), limit >> 30);
  const Extents stored_shape = is_packed ? Extents{(product(shape) + 1) / 2} : shape;
  Tensor tensor = stored.data_location() == proto::Tensor::EXTERNAL
                      ? read_external(stored, dtype, stored_shape)
                      : read_inline(*file_, stored, dtype, stored_shape);
  if (is_packed)
    tensor = unpacked(tensor, 4, product(shape),
                      name_of_type(stored.data_type()) == "int4" ? DType::I8 : DType::U8)
                 .reshaped(shape);
  if (dtype == DType::Bool) tensor = tensor.reinterpreted(DType::U8).cast(dtype);
  // The file's copy is never read again, and weights are most of the memory that compiling takes.
  std::string().swap(*const_cast<proto::Tensor&>(stored).mutable_raw_data());
  return decoded_.emplace(&stored, std::move(tensor)).first->second;
}

}  // namespace ingot::onnx
