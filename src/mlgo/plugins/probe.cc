// The trainer's -fpass-plugin. It inlines by the advice in one file, and writes its steps to another. Unlike
// LLVM's channel, it knows the names of caller and callee, by which the trainer traces sizes to decisions.
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/MemoryBuffer.h>

#include "advice.h"
#include "advisor.h"

namespace {

using namespace ingot::mlgo;

llvm::cl::opt<std::string> advice_file("ingot-advice");
llvm::cl::opt<std::string> trace_file("ingot-trace");
llvm::cl::opt<unsigned> module_number("ingot-module");

// Only a place for LLVM to put the features.
struct FeatureStore : llvm::MLModelRunner {
  FeatureStore(llvm::LLVMContext& context, const std::vector<llvm::TensorSpec>& features)
      : MLModelRunner(context, Kind::NoOp, features.size()) {
    for (size_t i = 0; i < features.size(); ++i) {
      const size_t ours =
          std::find(kFeatures.begin(), kFeatures.end(), features[i].name()) - kFeatures.begin();
      setUpBufferForTensor(i, features[i], ours < values.size() ? &values[ours] : nullptr);
    }
  }
  void* evaluateUntyped() override { return nullptr; }

  std::array<int64_t, kFeatures.size()> values{};
};

Name name_of(const llvm::Function& function) {
  return ingot::mlgo::name_of(function.getName(), function.hasLocalLinkage() ? module_number : 0U);
}

// The stream has no buffer, since clang may end without destroying anything.
llvm::raw_ostream& trace() {
  static std::error_code error;
  static llvm::raw_fd_ostream stream(trace_file, error);
  if (error) llvm::report_fatal_error(llvm::Twine("cannot write ") + trace_file, false);
  stream.SetUnbuffered();
  return stream;
}

template <class Record>
void add_to_trace(const Record& record) {
  trace().write(reinterpret_cast<const char*>(&record), sizeof record);
}

// Growth since the last step, of calls that must be inlined.
int32_t untraced_growth = 0;

// Writes its step once it knows what inlining has added.
class TracedAdvice : public llvm::MLInlineAdvice {
 public:
  TracedAdvice(llvm::MLInlineAdvisor* advisor, llvm::CallBase& call, llvm::OptimizationRemarkEmitter& remarks,
               const std::optional<Step>& step)
      : MLInlineAdvice(advisor, call, remarks, !step || step->inlines), advisor_(*advisor), step_(step) {}

  ~TracedAdvice() override {
    if (!step_) return;
    step_->growth = std::exchange(untraced_growth, 0);
    add_to_trace(*step_);
  }

 private:
  void recordInliningImpl() override {
    MLInlineAdvice::recordInliningImpl();
    untraced_growth += advisor_.getIRSize(*getCaller()) - CallerIRSize;
  }

  void recordInliningWithCalleeDeletedImpl() override {
    MLInlineAdvice::recordInliningWithCalleeDeletedImpl();
    untraced_growth += advisor_.getIRSize(*getCaller()) - CallerIRSize - CalleeIRSize;
  }

  llvm::MLInlineAdvisor& advisor_;
  std::optional<Step> step_;
};

class Probe : public llvm::MLInlineAdvisor {
 public:
  template <class... Arguments>
  explicit Probe(llvm::Module& module, Arguments&&... arguments)
      : MLInlineAdvisor(module, std::forward<Arguments>(arguments)...) {
    int64_t instructions = 0;
    for (llvm::Function& function : module)
      instructions += function.isDeclaration() ? 0 : getIRSize(function);
    // Should clang inline in two rounds, the steps of the second just follow.
    if (trace().tell() == 0) add_to_trace(instructions);
  }

 private:
  std::unique_ptr<llvm::MLInlineAdvice> getAdviceFromModel(
      llvm::CallBase& call, llvm::OptimizationRemarkEmitter& remarks) override {
    Step step{name_of(*call.getCaller()), name_of(*call.getCalledFunction()), {}, 0, 0};
    const auto& values = static_cast<const FeatureStore&>(*ModelRunner).values;
    std::copy(values.begin(), values.end(), step.features.begin());
    step.inlines = advice_.inlines(step);
    return std::make_unique<TracedAdvice>(this, call, remarks, step);
  }

  std::unique_ptr<llvm::MLInlineAdvice> getMandatoryAdviceImpl(llvm::CallBase& call) override {
    return std::make_unique<TracedAdvice>(this, call, getCallerORE(call), std::nullopt);
  }

  const Advice advice_ = Advice::from_bytes(
      llvm::ExitOnError(advice_file + ": ")(llvm::errorOrToExpected(llvm::MemoryBuffer::getFile(advice_file)))
          ->getBuffer());
};

}  // namespace

extern "C" llvm::PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "ingot-probe", LLVM_VERSION_STRING, register_advisor<Probe, FeatureStore>};
}
