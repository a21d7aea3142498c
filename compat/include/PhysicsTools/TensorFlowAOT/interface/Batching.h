// How a batch is made up of the compiled sizes. Inside CMSSW, its own header is used instead.
#pragma GCC system_header

#if __has_include_next("PhysicsTools/TensorFlowAOT/interface/Batching.h")
#include_next "PhysicsTools/TensorFlowAOT/interface/Batching.h"
#elif !defined(INGOT_TFAOT_BATCHING_H)
#define INGOT_TFAOT_BATCHING_H

#include <algorithm>
#include <map>
#include <numeric>
#include <vector>

#include "FWCore/Utilities/interface/Exception.h"

namespace tfaot {

class BatchRule {
 public:
  explicit BatchRule(size_t batchSize, const std::vector<size_t>& sizes, size_t lastPadding = 0)
      : batchSize_(batchSize), sizes_(sizes), lastPadding_(lastPadding) {
    check();
  }

  // "5:2,4" runs 2 rows and then 4, of which one is padding.
  BatchRule(const std::string& rule) {  // NOLINT(google-explicit-constructor)
    std::istringstream text(rule);
    char separator = 0;
    bool valid = rule.find('-') == std::string::npos && text >> batchSize_ >> separator && separator == ':';
    for (size_t size = 0; valid && text >> size;) {
      sizes_.push_back(size);
      valid = !(text >> separator) || separator == ',';
    }
    if (!valid || !text.eof() || total() < batchSize_)
      throw cms::Exception("InvalidBatchRule")
          << '"' << rule << "\" is not a batch size and sizes that cover it, as in 5:2,4";
    lastPadding_ = total() - batchSize_;
    check();
  }

  size_t getBatchSize() const { return batchSize_; }
  const std::vector<size_t>& getSizes() const { return sizes_; }
  size_t getLastPadding() const { return lastPadding_; }
  size_t nSizes() const { return sizes_.size(); }
  size_t getSize(size_t index) const { return sizes_[index]; }

  friend std::ostream& operator<<(std::ostream& out, const BatchRule& rule) {
    out << "BatchRule(batchSize=" << rule.batchSize_ << ", sizes=";
    for (size_t i = 0; i < rule.nSizes(); ++i) out << (i > 0 ? "," : "") << rule.sizes_[i];
    return out << ", lastPadding=" << rule.lastPadding_ << ')';
  }

 private:
  size_t total() const { return std::accumulate(sizes_.begin(), sizes_.end(), size_t{0}); }

  void check() const {
    if (sizes_.empty()) throw cms::Exception("EmptySizes") << *this << " has no sizes";
    if (lastPadding_ >= sizes_.back())
      throw cms::Exception("WrongPadding") << *this << " pads its whole last size";
    if (total() - lastPadding_ != batchSize_)
      throw cms::Exception("WrongBatchSize") << *this << " does not add up";
  }

  size_t batchSize_ = 0;
  std::vector<size_t> sizes_;
  size_t lastPadding_ = 0;
};

class BatchStrategy {
 public:
  void setRule(const BatchRule& rule) { rules_.insert_or_assign(rule.getBatchSize(), rule); }
  void setRule(const std::string& rule) { setRule(BatchRule(rule)); }
  bool hasRule(size_t batchSize) const { return rules_.count(batchSize) > 0; }

  const BatchRule& getRule(size_t batchSize) const {
    if (!hasRule(batchSize))
      throw cms::Exception("UnknownBatchSize") << "there is no rule for batch size " << batchSize;
    return rules_.at(batchSize);
  }

  // The size itself if it is available, and otherwise the smallest, repeated.
  void setDefaultRule(size_t batchSize, const std::vector<size_t>& available) {
    if (available.empty()) throw cms::Exception("EmptySizes") << "no batch size is available";
    const bool exact = std::count(available.begin(), available.end(), batchSize) > 0;
    const size_t size = exact ? batchSize : *std::min_element(available.begin(), available.end());
    const size_t calls = (batchSize + size - 1) / size;
    setRule(BatchRule(batchSize, std::vector<size_t>(calls, size), calls * size - batchSize));
  }

 private:
  std::map<size_t, BatchRule> rules_;
};

}  // namespace tfaot

#endif
