#pragma once

#include <cstring>
#include <filesystem>
#include <map>
#include <optional>

#include "import/model_file.h"
#include "support/error.h"
#include "tflite_generated.h"

namespace ingot::tflite {

// Positions among a subgraph's tensors.
using Indices = std::vector<int>;
inline constexpr int kOmitted = -1;  // Stands for an optional input.

struct Operator {
  std::string name;  // Such as CONV_2D, or the name of a custom op.
  schema::Builtin code;
  Indices inputs, outputs, intermediates;
  const schema::Operator* source;

  // An operator without options has the defaults.
  template <class Options>
  const Options& options() const {
    return *static_cast<const Options*>(options_table(schema::OptionsTraits<Options>::enum_value,
                                                      Options::MiniReflectTypeTable()->num_elems));
  }
  const void* options_table(schema::Options kind, size_t known_fields) const;
};

struct Subgraph {
  int index;
  std::string name;
  std::vector<const schema::Tensor*> tensors;
  Indices inputs, outputs;
  std::vector<Operator> operators;  // In the order in which they run.
  std::vector<int> producers;       // For each tensor, the last operator that gives it, or -1.

  // A tensor without a name is called by its number, as in #3.
  std::string name_of(int tensor) const;
  const Operator* producer_of(int tensor) const;
};

// A tensor by the name under which it is fed or fetched.
struct Port {
  std::string name;
  int tensor;
};

struct EntryPoint {
  int subgraph = 0;
  std::vector<Port> inputs, outputs;
};

// A .tflite file whose structure and tensor indices have been checked.
class File {
 public:
  explicit File(const std::filesystem::path& path);
  File(const File&) = delete;  // The subgraphs point into the bytes.
  File& operator=(const File&) = delete;
  ~File() = default;

  const std::vector<Subgraph>& subgraphs() const { return subgraphs_; }
  const Subgraph& subgraph(int64_t index) const;
  // By key. A model without signatures has its first subgraph under the empty key.
  const std::map<std::string, EntryPoint>& entry_points() const { return entry_points_; }

  // None unless the tensor is a constant.
  std::optional<Tensor> contents(const schema::Tensor& tensor) const;

 private:
  void read();
  void spend(size_t amount);
  std::string read_text(const flatbuffers::String* text);
  Indices read_indices(const flatbuffers::Vector<int32_t>* list, const Subgraph& subgraph, int least = 0);
  Operator read_operator(const schema::Operator& source, const Subgraph& subgraph);
  void read_subgraph(const schema::Subgraph& source);
  void read_signature(const schema::Signature& source);
  std::string_view buffer(uint32_t index) const;

  std::shared_ptr<const ModelFile> file_;
  std::string bytes_;
  const schema::Model* model_ = nullptr;
  size_t spent_ = 0;
  std::vector<Subgraph> subgraphs_;
  std::map<std::string, EntryPoint> entry_points_;
  // Tensors that share a buffer share their storage, and so become one constant.
  mutable std::map<std::pair<uint32_t, DType>, Tensor> constants_;
};

// Whether the file starts as a TFLite model does.
bool has_mark(const std::filesystem::path& path);

// NumPy's name, or the format's own in lower case.
std::string type_name(const schema::Tensor& tensor);
// Throws an Error for a type that the IR lacks.
DType dtype_of(const schema::Tensor& tensor);
Extents stored_shape(const schema::Tensor& tensor);

// A list that a file leaves out is empty.
template <class To, class From>
std::vector<To> list_of(const flatbuffers::Vector<From>* list) {
  return list ? std::vector<To>(list->begin(), list->end()) : std::vector<To>();
}

// The verifier lets a list of 8-byte numbers start at any multiple of 4, and LiteRT reads such files.
template <>
inline std::vector<int64_t> list_of(const flatbuffers::Vector<int64_t>* list) {
  std::vector<int64_t> numbers(flatbuffers::VectorLength(list));
  if (!numbers.empty()) std::memcpy(numbers.data(), list->Data(), numbers.size() * sizeof(int64_t));
  return numbers;
}

}  // namespace ingot::tflite
