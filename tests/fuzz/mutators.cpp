#include "mutators.h"

#include <google/protobuf/message.h>

#include <cmath>
#include <cstring>
#include <map>

#include "import/tflite/file.h"

namespace ingot::fuzz {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// A field that is set, or one element of a repeated field.
struct Site {
  Message* message;
  const FieldDescriptor* field;
  int index;

  const google::protobuf::Reflection& access() const { return *message->GetReflection(); }
  Message& inner() const {
    return *(index < 0 ? access().MutableMessage(message, field)
                       : access().MutableRepeatedMessage(message, field, index));
  }
  std::string text() const {
    return index < 0 ? access().GetString(*message, field)
                     : access().GetRepeatedString(*message, field, index);
  }
};

void collect_sites(Message& message, std::vector<Site>& sites) {
  constexpr int kMostNumbers = 8;
  std::vector<const FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    const int count = field->is_repeated() ? message.GetReflection()->FieldSize(message, field) : 1;
    const bool nests = field->cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE;
    for (int i = 0; i < (nests ? count : std::min(count, kMostNumbers)); ++i) {
      sites.push_back({&message, field, field->is_repeated() ? i : -1});
      if (nests) collect_sites(sites.back().inner(), sites);
    }
  }
}

// Sets a field that may be absent, or adds an element. A new element's index is past the end.
Site new_site(Message& message, Mutator& mutator) {
  const auto& type = *message.GetDescriptor();
  const FieldDescriptor* field = type.field(static_cast<int>(mutator.below(type.field_count())));
  return {&message, field, field->is_repeated() ? message.GetReflection()->FieldSize(message, field) : -1};
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define OLD(Type)                                       \
  (is_new           ? 0                                 \
   : site.index < 0 ? access.Get##Type(*message, field) \
                    : access.GetRepeated##Type(*message, field, site.index))
#define SET(Type, value)                                    \
  (site.index < 0 ? access.Set##Type(message, field, value) \
   : is_new       ? access.Add##Type(message, field, value) \
                  : access.SetRepeated##Type(message, field, site.index, value))
// NOLINTEND(bugprone-macro-parentheses)

void change_site(const Site& site, const std::vector<Site>& sites, const std::vector<std::string>& ops,
                 Mutator& mutator) {
  Message* message = site.message;
  const FieldDescriptor* field = site.field;
  const google::protobuf::Reflection& access = site.access();
  const bool is_new = site.index >= 0 && site.index == access.FieldSize(*message, field);
  std::vector<Site> alike;
  std::ranges::copy_if(sites, std::back_inserter(alike), [&](const Site& other) {
    return other.field->cpp_type() == field->cpp_type() &&
           other.field->message_type() == field->message_type();
  });
  const Site* other = alike.empty() ? nullptr : &alike[mutator.below(alike.size())];
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32: return SET(Int32, mutator.number(OLD(Int32)));
    case FieldDescriptor::CPPTYPE_INT64: return SET(Int64, mutator.number(OLD(Int64)));
    case FieldDescriptor::CPPTYPE_UINT32: return SET(UInt32, mutator.number(OLD(UInt32)));
    case FieldDescriptor::CPPTYPE_UINT64: return SET(UInt64, mutator.number(OLD(UInt64)));
    case FieldDescriptor::CPPTYPE_FLOAT: return SET(Float, mutator.real());
    case FieldDescriptor::CPPTYPE_DOUBLE: return SET(Double, mutator.real());
    case FieldDescriptor::CPPTYPE_BOOL: return SET(Bool, !OLD(Bool));
    case FieldDescriptor::CPPTYPE_ENUM:
      return SET(Enum, field->enum_type()->value(mutator.below(field->enum_type()->value_count())));
    case FieldDescriptor::CPPTYPE_STRING: {
      std::string text = is_new ? "" : site.text();
      if (field->name() == "raw_data" || field->name() == "tensor_content") {
        mutator.change_element(text.data(), text.size());
      } else if ((field->name() == "op" || field->name() == "op_type") && !ops.empty()) {
        text = ops[mutator.below(ops.size())];
      } else {
        text = other && mutator.below(4) > 0 ? other->text() : mutator.changed_text(text);
      }
      return SET(String, text);
    }
    case FieldDescriptor::CPPTYPE_MESSAGE: {
      // One may lie inside the other.
      const std::string bytes = other ? other->inner().SerializeAsString() : "";
      (is_new ? *access.AddMessage(message, field) : site.inner()).ParseFromString(bytes);
    }
  }
}

#undef OLD
#undef SET

template <class Number>
void change_list(std::vector<Number>& list, Mutator& mutator, size_t choices = 0) {
  if (list.empty()) return list.push_back(1);
  if (mutator.below(3) == 0) return mutator.drop_or_repeat(list);
  Number& element = list[mutator.below(list.size())];
  element = static_cast<Number>(choices > 0 ? static_cast<int64_t>(mutator.below(choices + 1)) - 1
                                            : mutator.number(element));
}

void change_tensor(tflite::schema::TensorT& tensor, tflite::schema::ModelT& model, Mutator& mutator) {
  if (!tensor.quantization) tensor.quantization = std::make_unique<tflite::schema::QuantizationT>();
  tflite::schema::QuantizationT& quantization = *tensor.quantization;
  switch (mutator.below(12)) {
    case 0: tensor.type = static_cast<tflite::schema::TensorType>(mutator.below(20)); break;
    case 1: tensor.buffer = mutator.below(model.buffers.size()); break;
    case 2: tensor.is_variable = !tensor.is_variable; break;
    case 3: tensor.shape_signature = tensor.shape, change_list(tensor.shape_signature, mutator, 1); break;
    case 4:
      quantization.scales.resize(std::max<size_t>(1, quantization.scales.size() + mutator.below(2))),
          quantization.scales.back() = static_cast<float>(mutator.real());
      break;
    case 5: change_list(quantization.zero_points, mutator); break;
    case 6: quantization.axis = static_cast<int>(mutator.number(quantization.axis)); break;
    case 7:
    case 8: change_list(tensor.shape, mutator); break;
    default:
      if (tensor.buffer >= model.buffers.size()) break;
      mutator.change_element(model.buffers[tensor.buffer]->data.data(),
                             model.buffers[tensor.buffer]->data.size());
  }
}

void change_operator(tflite::schema::OperatorT& op, size_t tensors, tflite::schema::ModelT& model,
                     Mutator& mutator) {
  switch (mutator.below(4)) {
    case 0:
      op.code_index = model.operator_codes.size();
      model.operator_codes.emplace_back(std::make_unique<tflite::schema::OperatorCodeT>())->code =
          static_cast<tflite::schema::Builtin>(
              mutator.below(static_cast<size_t>(tflite::schema::Builtin::RIGHT_SHIFT) + 2));
      if (mutator.below(2)) op.options.Reset();
      break;
    case 1: change_list(op.outputs, mutator, tensors); break;
    default: change_list(op.inputs, mutator, tensors);
  }
}

// UnPack reads 8-byte numbers in place.
bool can_unpack(const tflite::schema::Model& model) {
  for (const auto* graph : tflite::list_of<const tflite::schema::Subgraph*>(model.subgraphs())) {
    for (const auto* tensor : tflite::list_of<const tflite::schema::Tensor*>(graph->tensors())) {
      const auto* points = tensor->quantization() ? tensor->quantization()->zero_points() : nullptr;
      if (flatbuffers::VectorLength(points) > 0 &&
          reinterpret_cast<uintptr_t>(points->Data()) % alignof(int64_t) != 0)
        return false;
    }
  }
  return true;
}

}  // namespace

int64_t Mutator::number(int64_t old) {
  const auto step = static_cast<uint64_t>(below(5)) - 2;
  switch (below(8)) {
    case 0: return static_cast<int64_t>((uint64_t{1} << below(64)) + step);
    case 1: return std::array<int64_t, 4>{INT32_MIN, INT32_MAX, INT64_MIN, INT64_MAX}[below(4)];
    case 2:
    case 3: return static_cast<int64_t>(static_cast<uint64_t>(old) + step);
    default: return static_cast<int64_t>(below(14)) - 4;
  }
}

double Mutator::real() {
  constexpr double kEdges[] = {0, -0.0, NAN, HUGE_VAL, -HUGE_VAL, 1e-45, 1e-30, 1e30, 3e38, 0x1p31, 0x1p63};
  return below(2) ? kEdges[below(std::size(kEdges))] : static_cast<double>(number(0)) / 2;
}

void Mutator::change_element(void* data, size_t size) {
  const size_t width = size % 8 == 0 && below(2) ? 8 : size % 4 == 0 ? 4 : 1;
  if (size == 0) return;
  char* place = static_cast<char*>(data) + below(size / width) * width;
  int64_t value = 0;
  std::memcpy(&value, place, width);
  value = width == 4 && below(4) == 0 ? std::bit_cast<int32_t>(static_cast<float>(real())) : number(value);
  std::memcpy(place, &value, width);
}

void Mutator::change(Message& message, const std::vector<std::string>& ops) {
  std::vector<Site> sites;
  collect_sites(message, sites);
  if (sites.empty()) return change_site(new_site(message, *this), sites, ops, *this);
  const Site site = sites[below(sites.size())];
  const size_t choice = below(8);
  if (choice > 1) return change_site(site, sites, ops, *this);
  if (choice == 1) return change_site(new_site(*site.message, *this), sites, ops, *this);
  if (site.index < 0) return site.access().ClearField(site.message, site.field);
  site.access().SwapElements(site.message, site.field, site.index,
                             site.access().FieldSize(*site.message, site.field) - 1);
  if (below(4) > 0) site.access().RemoveLast(site.message, site.field);
}

std::string Mutator::changed_tflite(const std::string& bytes) {
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  if (bytes.size() < 8 || !tflite::schema::VerifyModelBuffer(verifier)) return "";
  // Options are plain fields of many kinds of table.
  if (below(3) == 0) {
    std::string changed = bytes;
    const auto* graphs = tflite::schema::GetModel(bytes.data())->subgraphs();
    const auto* ops =
        graphs && graphs->size() > 0 ? graphs->Get(below(graphs->size()))->operators() : nullptr;
    const auto* op = ops && ops->size() > 0 ? ops->Get(below(ops->size())) : nullptr;
    const size_t start = op && op->options() ? static_cast<const char*>(op->options()) - bytes.data() + 4 : 0;
    const size_t place = start + below(6) * 4 + (below(2) ? below(4) : 0);
    if (start > 0 && place + 4 <= changed.size()) change_element(&changed[place], place % 4 == 0 ? 4 : 1);
    if (changed != bytes) return changed;
  }
  if (!can_unpack(*tflite::schema::GetModel(bytes.data()))) return "";
  const std::unique_ptr<tflite::schema::ModelT> model(tflite::schema::GetModel(bytes.data())->UnPack());
  if (model->subgraphs.empty()) return "";
  // A file may name a kind of options and leave them out, which Pack does not expect.
  for (const auto& subgraph : model->subgraphs) {
    for (const auto& op : subgraph->operators) {
      if (!op->options.value) op->options.Reset();
    }
  }
  tflite::schema::SubgraphT& graph = *model->subgraphs[below(model->subgraphs.size())];
  if (graph.tensors.empty() || graph.operators.empty()) return "";
  const size_t choice = below(10);
  if (choice < 6) change_tensor(*graph.tensors[below(graph.tensors.size())], *model, *this);
  if (choice >= 6 && choice < 9)
    change_operator(*graph.operators[below(graph.operators.size())], graph.tensors.size(), *model, *this);
  if (choice == 9) change_list(below(2) ? graph.inputs : graph.outputs, *this, graph.tensors.size());
  flatbuffers::FlatBufferBuilder builder;
  tflite::schema::FinishModelBuffer(builder, tflite::schema::Model::Pack(builder, model.get()));
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

// Works on words, numbers and single signs.
std::string Mutator::changed_text(const std::string& text) {
  std::vector<std::string> tokens;
  const auto in_word = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) || c == '_'; };
  for (const char c : text) {
    if (tokens.empty() || !in_word(c) || !in_word(tokens.back().back())) tokens.emplace_back();
    tokens.back() += c;
  }
  if (tokens.empty()) return "";
  const size_t place = below(tokens.size());
  if (std::isdigit(static_cast<unsigned char>(tokens[place][0]))) {
    tokens[place] = std::to_string(number(std::strtoll(tokens[place].c_str(), nullptr, 10)));
  } else if (below(2)) {
    tokens[place] = tokens[below(tokens.size())];
  } else {
    const auto start = tokens.begin() + static_cast<ptrdiff_t>(place);
    const std::vector span(
        start, start + static_cast<ptrdiff_t>(1 + below(std::min<size_t>(30, tokens.size() - place))));
    if (below(2)) tokens.erase(start, start + std::ssize(span));
    for (size_t copies = below(3); copies > 0; --copies)
      tokens.insert(tokens.begin() + static_cast<ptrdiff_t>(below(tokens.size())), span.begin(), span.end());
  }
  std::string changed;
  for (const std::string& token : tokens) changed += token;
  return changed;
}

}  // namespace ingot::fuzz
