#include "import/tflite/file.h"

#include "support/text.h"
#include "support/text_file.h"

namespace ingot::tflite {
namespace {

constexpr uint32_t kSchemaVersion = 3;

std::string read_bytes(const ModelFile& file, const std::filesystem::path& path) {
  const int64_t size = file.size();
  require(size <= limits::kTfliteBytes, "{} is over the limit of 4 GiB", path.string());
  require(has_mark(path), "{} is not a TFLite model: it lacks the mark TFL3", path.string());
  std::string bytes(size, '\0');
  file.read(0, size, bytes.data());
  return bytes;
}

std::vector<Port> named_ports(const Subgraph& subgraph, const Indices& tensors) {
  std::vector<Port> ports;
  std::map<std::string, int> named;
  for (const int tensor : tensors) {
    // Different tensors may have one name, and one tensor may be listed twice.
    const auto [first, is_new] = named.emplace(subgraph.name_of(tensor), tensor);
    if (is_new) ports.push_back({first->first, tensor});
    if (first->second != tensor) ports.push_back({fmt::format("{}#{}", first->first, tensor), tensor});
  }
  return ports;
}

}  // namespace

const void* Operator::options_table(schema::Options kind, size_t known_fields) const {
  // A vtable that lists no field, and the table that refers back to it.
  alignas(4) static constexpr uint8_t kEmptyTable[] = {4, 0, 4, 0, 4, 0, 0, 0};
  if (source->options_type() == schema::Options::NONE || !source->options()) return &kEmptyTable[4];
  require(source->options_type() == kind, "its options are not {}", schema::EnumNameOptions(kind));
  // A later release may add an option that changes what the op means. A vtable starts with two sizes.
  const auto* table = static_cast<const flatbuffers::Table*>(source->options());
  const auto* vtable = reinterpret_cast<const flatbuffers::voffset_t*>(table->GetVTable());
  for (size_t field = known_fields; field + 2 < vtable[0] / sizeof *vtable; ++field)
    require(vtable[field + 2] == 0, "field {} of its {} is not known", field, schema::EnumNameOptions(kind));
  return table;
}

std::string Subgraph::name_of(int tensor) const {
  const std::string given = flatbuffers::GetString(tensors[tensor]->name());
  return given.empty() ? fmt::format("#{}", tensor) : given;
}

const Operator* Subgraph::producer_of(int tensor) const {
  return tensor == kOmitted || producers[tensor] < 0 ? nullptr : &operators[producers[tensor]];
}

File::File(const std::filesystem::path& path)
    : file_(ModelFile::open(path)), bytes_(read_bytes(*file_, path)) {
  try {
    read();
  } catch (const Error& error) {
    fail("{} is damaged: {}", path.string(), error.what());
  }
  require(model_->version() == kSchemaVersion, "{} has version {} of the TFLite format; only {} is supported",
          path.string(), model_->version(), kSchemaVersion);
}

void File::read() {
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes_.data()),
                                 std::min<size_t>(bytes_.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1));
  require(schema::VerifyModelBuffer(verifier), "it is cut short, or its tables point outside it");
  model_ = schema::GetModel(bytes_.data());
  for (const auto* source : list_of<const schema::Subgraph*>(model_->subgraphs())) read_subgraph(*source);
  require(!subgraphs_.empty(), "it has no subgraph");
  for (const auto* source : list_of<const schema::Signature*>(model_->signatures())) read_signature(*source);
  if (!entry_points_.empty()) return;
  const Subgraph& first = subgraphs_[0];
  entry_points_[""] = {0, named_ports(first, first.inputs), named_ports(first, first.outputs)};
}

// Tables can share a list, so a small file could stand for an enormous model.
void File::spend(size_t amount) {
  constexpr size_t kSharing = 16;
  spent_ += amount;
  require(spent_ <= kSharing * bytes_.size(), "its lists are far longer than the file");
}

std::string File::read_text(const flatbuffers::String* text) {
  spend(text ? text->size() : 0);
  return flatbuffers::GetString(text);
}

Indices File::read_indices(const flatbuffers::Vector<int32_t>* list, const Subgraph& subgraph, int least) {
  spend(flatbuffers::VectorLength(list));
  Indices indices = list_of<int>(list);
  for (const int index : indices) {
    require(index >= least && index < std::ssize(subgraph.tensors), "subgraph {} has no tensor {}",
            subgraph.index, index);
  }
  return indices;
}

Operator File::read_operator(const schema::Operator& source, const Subgraph& subgraph) {
  require(source.code_index() < flatbuffers::VectorLength(model_->operator_codes()),
          "there is no operator code {}", source.code_index());
  const schema::OperatorCode& entry = *model_->operator_codes()->Get(source.code_index());
  const schema::Builtin code = std::max(entry.code(), static_cast<schema::Builtin>(entry.short_code()));
  std::string name =
      code == schema::Builtin::CUSTOM ? read_text(entry.custom_name()) : schema::EnumNameBuiltin(code);
  if (name.empty()) name = fmt::format("operator {}", static_cast<int>(code));
  return {name,
          code,
          read_indices(source.inputs(), subgraph, kOmitted),
          read_indices(source.outputs(), subgraph),
          read_indices(source.intermediates(), subgraph, kOmitted),
          &source};
}

void File::read_subgraph(const schema::Subgraph& source) {
  Subgraph& subgraph = subgraphs_.emplace_back();
  subgraph.index = static_cast<int>(subgraphs_.size()) - 1;
  subgraph.name = read_text(source.name());
  if (subgraph.name.empty()) subgraph.name = fmt::format("subgraph {}", subgraph.index);
  subgraph.tensors = list_of<const schema::Tensor*>(source.tensors());
  for (const schema::Tensor* tensor : subgraph.tensors) {
    const std::string name = read_text(tensor->name());
    require(tensor->buffer() == 0 || tensor->buffer() < flatbuffers::VectorLength(model_->buffers()),
            "the tensor '{}' is in buffer {}, which does not exist", name, tensor->buffer());
    const size_t rank = std::max(flatbuffers::VectorLength(tensor->shape()),
                                 flatbuffers::VectorLength(tensor->shape_signature()));
    require(rank <= limits::kRank, "the tensor '{}' has {} axes", name, rank);
  }
  subgraph.inputs = read_indices(source.inputs(), subgraph);
  subgraph.outputs = read_indices(source.outputs(), subgraph);
  subgraph.producers.assign(subgraph.tensors.size(), -1);
  for (const auto* listed : list_of<const schema::Operator*>(source.operators())) {
    const int position = static_cast<int>(subgraph.operators.size());
    subgraph.operators.push_back(read_operator(*listed, subgraph));
    for (const int tensor : subgraph.operators.back().outputs) subgraph.producers[tensor] = position;
  }
}

void File::read_signature(const schema::Signature& source) {
  const std::string key = read_text(source.key());
  const Subgraph& graph = subgraph(source.subgraph());
  const auto ports = [&](const auto* list) {
    std::map<std::string, int> sorted;
    for (const auto* entry : list_of<const schema::NamedTensor*>(list)) {
      require(entry->tensor() < graph.tensors.size(),
              "the signature '{}' names tensor {}, which does not exist", key, entry->tensor());
      require(sorted.emplace(read_text(entry->name()), entry->tensor()).second,
              "the signature '{}' has a name twice", key);
    }
    std::vector<Port> result;
    result.reserve(sorted.size());
    for (const auto& [name, tensor] : sorted) result.push_back({name, tensor});
    return result;
  };
  const EntryPoint entry{graph.index, ports(source.inputs()), ports(source.outputs())};
  require(entry_points_.emplace(key, entry).second, "it has the signature '{}' twice", key);
}

const Subgraph& File::subgraph(int64_t index) const {
  require(index >= 0 && index < std::ssize(subgraphs_), "there is no subgraph {}", index);
  return subgraphs_[index];
}

std::string_view File::buffer(uint32_t index) const {
  if (index == 0) return {};
  const schema::Buffer& entry = *model_->buffers()->Get(index);
  if (entry.data() && entry.data()->size() > 0)
    return {reinterpret_cast<const char*>(entry.data()->data()), entry.data()->size()};
  if (entry.offset() <= 1) return {};
  require(entry.offset() <= bytes_.size() && entry.size() <= bytes_.size() - entry.offset(),
          "buffer {} lies beyond the end of the file", index);
  return std::string_view(bytes_).substr(entry.offset(), entry.size());
}

std::optional<Tensor> File::contents(const schema::Tensor& tensor) const {
  require(tensor.external_buffer() == 0, "weights in another file are not supported");
  require(!tensor.sparsity(), "sparse weights are not supported; convert without EXPERIMENTAL_SPARSITY");
  const std::string_view bytes = buffer(tensor.buffer());
  const Extents shape = stored_shape(tensor);
  if (bytes.empty() && product(shape) > 0) return std::nullopt;
  const DType dtype = dtype_of(tensor);
  require(std::ssize(bytes) == product(shape) * size_of(dtype), "its {} bytes do not make {}{}", bytes.size(),
          dtype, shape_of(shape));
  require(std::ssize(bytes) <= limits::kConstantBytes, "a constant of shape {} is over the limit of 1 GiB",
          shape_of(shape));
  if (bytes.empty()) return Tensor(dtype, shape);
  const std::pair key(tensor.buffer(), dtype);
  if (!constants_.contains(key)) {
    const Tensor flat = file_->tensor_at(bytes.data() - bytes_.data(),
                                         dtype == DType::Bool ? DType::U8 : dtype, {product(shape)});
    constants_.emplace(key, dtype == DType::Bool ? flat.cast(dtype) : flat);
  }
  return constants_.at(key).reshaped(shape);
}

bool has_mark(const std::filesystem::path& path) {
  constexpr size_t kHeaderBytes = 8;
  const std::string head = file_head(path);
  return head.size() >= kHeaderBytes && schema::ModelBufferHasIdentifier(head.data());
}

std::string type_name(const schema::Tensor& tensor) {
  const std::string name = to_lower(schema::EnumNameTensorType(tensor.type()));
  return name.empty() ? fmt::format("number {}", static_cast<int>(tensor.type())) : name;
}

DType dtype_of(const schema::Tensor& tensor) {
  const std::optional<DType> dtype = dtype_named(type_name(tensor));
  if (!dtype) fail("the type {} is not supported here", type_name(tensor));
  return *dtype;
}

Extents stored_shape(const schema::Tensor& tensor) {
  Extents shape = list_of<int64_t>(tensor.shape());
  double elements = 1;
  for (const int64_t size : shape) {
    elements *= static_cast<double>(std::max<int64_t>(size, 1));
    require(size >= 0 && elements <= limits::kTensorElements, "no tensor can have the shape {}",
            shape_of(shape));
  }
  return shape;
}

}  // namespace ingot::tflite
