// The base of the class in a generated model.h. Inside CMSSW, its own header is used instead.
#pragma GCC system_header

#if __has_include_next("PhysicsTools/TensorFlowAOT/interface/Wrapper.h")
#include_next "PhysicsTools/TensorFlowAOT/interface/Wrapper.h"
#elif !defined(INGOT_TFAOT_WRAPPER_H)
#define INGOT_TFAOT_WRAPPER_H

#include <map>

#include "FWCore/Utilities/interface/Exception.h"
#include "PhysicsTools/TensorFlowAOT/interface/Util.h"

namespace tfaot {

class Wrapper {
  using Sizes = std::vector<size_t>;

 public:
  explicit Wrapper(std::string name) : name_(std::move(name)) {}
  Wrapper(const Wrapper&) = delete;
  Wrapper& operator=(const Wrapper&) = delete;
  virtual ~Wrapper() = default;

  virtual const Sizes& batchSizes() const = 0;
  virtual size_t nArgs() const = 0;
  virtual size_t nResults() const = 0;
  // Elements in each tensor: by batch size, and for one row.
  virtual const std::map<size_t, Sizes>& argCounts() const = 0;
  virtual const std::map<size_t, Sizes>& resultCounts() const = 0;
  virtual const Sizes& argCountsNoBatch() const = 0;
  virtual const Sizes& resultCountsNoBatch() const = 0;
  virtual bool runSilent(size_t batchSize) = 0;

  const std::string& name() const { return name_; }
  AllocMode allocMode() const { return AllocMode::ARGS_VARIABLES_RESULTS_PROFILES_AND_TEMPS; }
  size_t nBatchSizes() const { return batchSizes().size(); }
  bool hasBatchSize(size_t batchSize) const { return argCounts().count(batchSize) > 0; }

  int argCountNoBatch(size_t index) const {
    if (index >= nArgs()) unknownArgument(index, "argCountNoBatch()");
    return static_cast<int>(argCountsNoBatch()[index]);
  }
  int resultCountNoBatch(size_t index) const {
    if (index >= nResults()) unknownResult(index, "resultCountNoBatch()");
    return static_cast<int>(resultCountsNoBatch()[index]);
  }
  int argCount(size_t batchSize, size_t index) const {
    return rows(batchSize, "argCount()") * argCountNoBatch(index);
  }
  int resultCount(size_t batchSize, size_t index) const {
    return rows(batchSize, "resultCount()") * resultCountNoBatch(index);
  }

  void run(size_t batchSize) {
    if (!runSilent(batchSize))
      throw cms::Exception("FailedRun") << name_ << " failed at batch size " << batchSize;
  }

 protected:
  void unknownBatchSize(size_t size, const std::string& method) const {
    lacks("UnknownBatchSize", "batch size", size, method);
  }
  void unknownArgument(size_t index, const std::string& method) const {
    lacks("UnknownArgument", "argument", index, method);
  }
  void unknownResult(size_t index, const std::string& method) const {
    lacks("UnknownResult", "result", index, method);
  }

 private:
  void lacks(const char* category, const char* what, size_t number, const std::string& method) const {
    throw cms::Exception(category) << method << ": " << name_ << " has no " << what << ' ' << number;
  }

  int rows(size_t batchSize, const char* method) const {
    if (!hasBatchSize(batchSize)) unknownBatchSize(batchSize, method);
    return static_cast<int>(batchSize);
  }

  std::string name_;
};

}  // namespace tfaot

#endif
