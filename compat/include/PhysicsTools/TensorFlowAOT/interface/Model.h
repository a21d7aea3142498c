// Runs any batch size with the class of a generated model.h. Inside CMSSW, its own header is used instead.
#pragma GCC system_header

#if __has_include_next("PhysicsTools/TensorFlowAOT/interface/Model.h")
#include_next "PhysicsTools/TensorFlowAOT/interface/Model.h"
#elif !defined(INGOT_TFAOT_MODEL_H)
#define INGOT_TFAOT_MODEL_H

#include "PhysicsTools/TensorFlowAOT/interface/Batching.h"
#include "PhysicsTools/TensorFlowAOT/interface/Wrapper.h"

namespace tfaot {

// One for each thread.
template <class W>
class Model {
 public:
  const std::string& name() const { return wrapper_->name(); }
  void setBatchStrategy(const BatchStrategy& strategy) { strategy_ = strategy; }
  const BatchStrategy& getBatchStrategy() const { return strategy_; }
  void setBatchRule(size_t batchSize, const std::vector<size_t>& sizes, size_t lastPadding = 0) {
    strategy_.setRule(BatchRule(batchSize, sizes, lastPadding));
  }
  void setBatchRule(const std::string& rule) { strategy_.setRule(rule); }

  // Inputs and outputs are Rows, in the order of the sorted keys. Their element types must be the model's.
  template <class... Outputs, class... Inputs>
  std::tuple<Outputs...> run(size_t batchSize, Inputs&&... inputs) {
    if (sizeof...(Inputs) != wrapper_->nArgs())
      throw cms::Exception("InputMismatch") << name() << " takes " << wrapper_->nArgs() << " inputs";
    if (sizeof...(Outputs) != wrapper_->nResults())
      throw cms::Exception("OutputMismatch") << name() << " gives " << wrapper_->nResults() << " outputs";
    if (!strategy_.hasRule(batchSize)) strategy_.setDefaultRule(batchSize, wrapper_->batchSizes());

    std::tuple<Outputs...> outputs;
    size_t first = 0;
    for (const size_t size : strategy_.getRule(batchSize).getSizes()) {
      const Part part{size, first, std::min(size, batchSize - first)};
      size_t index = 0;
      (copyIn(part, index++, inputs), ...);
      wrapper_->run(size);
      index = 0;
      std::apply([&](auto&... output) { (copyOut(part, index++, output), ...); }, outputs);
      first += size;
    }
    return outputs;
  }

 private:
  // One call. The rows that pad it keep whatever they held.
  struct Part {
    size_t size, first, rows;
  };

  template <class T>
  void copyIn(const Part& part, size_t index, const Rows<T>& input) {
    const size_t length = wrapper_->argCountsNoBatch()[index];
    T* target = wrapper_->template argData<T>(part.size, index);
    for (size_t row = part.first; row < part.first + part.rows; ++row) {
      if (row >= input.size() || input[row].size() != length)
        throw cms::Exception("InputMismatch")
            << "input " << index << " of " << name() << " needs " << length << " values in row " << row;
      target = std::copy(input[row].begin(), input[row].end(), target);
    }
  }

  template <class T>
  void copyOut(const Part& part, size_t index, Rows<T>& output) const {
    const size_t length = wrapper_->resultCountsNoBatch()[index];
    const T* source = wrapper_->template resultData<T>(part.size, index);
    for (size_t row = 0; row < part.rows; ++row)
      output.emplace_back(source + row * length, source + (row + 1) * length);
  }

  std::unique_ptr<W> wrapper_ = std::make_unique<W>();
  BatchStrategy strategy_;
};

}  // namespace tfaot

#endif
