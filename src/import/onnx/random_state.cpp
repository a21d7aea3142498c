#include "import/onnx/random_state.h"

#include "ir/builder.h"

namespace ingot::onnx {

RandomState::RandomState(int64_t nodes)
    : words_(Builder::current().add_parameter({DType::U64, {1 + nodes}})) {}

int64_t RandomState::slot_of(const NodePath& node) {
  if (!words_) throw Missing();
  const int64_t slot = slots_.emplace(node, 1 + std::ssize(slots_)).first->second;
  require(slot < words_.dim(0).value(), "functions and subgraphs are nested more than {} deep",
          limits::kCallDepth);
  return slot;
}

void RandomState::set_word(int64_t slot, Value word) {
  words_ = select(equal(iota(DType::I64, words_.dim(0)), slot), word, words_);
}

std::vector<Variable> RandomState::variables() const {
  if (!words_) return {};
  return {{"random_state", Tensor(DType::U64, extents_of(words_.shape())), true}};
}

Data RandomState::appended_to(Data data) const {
  if (words_) data.emplace_back(words_);
  return data;
}

Data RandomState::taken_from(Data data, size_t position) {
  if (!words_) return data;
  require(position < data.size(), "the subgraph has too few outputs");
  words_ = tensor_in(data[position]);
  return joined(part(data, 0, position), part(data, position + 1));
}

}  // namespace ingot::onnx
