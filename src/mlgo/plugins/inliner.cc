// A -fpass-plugin that hands inlining to the policy it is linked with.
#include <llvm/Support/Allocator.h>

#include "advisor.h"

extern "C" {
// The inputs and then the outputs, the decision first.
extern const char* const policy_names[];
extern const size_t policy_bytes[], policy_input_count, policy_tensor_count;
extern const int policy_is_heuristic;

size_t policy_state_bytes();
size_t policy_scratch_bytes(const int64_t* dims);
void policy_init_state(void* state, uint64_t seed);
int policy_run(const int64_t* dims, const void* const* inputs, void* const* outputs, void* state,
               void* scratch);
}

namespace {

class PolicyRunner : public llvm::MLModelRunner {
 public:
  PolicyRunner(llvm::LLVMContext& context, const std::vector<llvm::TensorSpec>& features)
      : MLModelRunner(context, Kind::Release, features.size()) {
    for (size_t i = 0; i < policy_tensor_count; ++i) tensors_.push_back(zeros(policy_bytes[i]));
    for (size_t i = 0; i < features.size(); ++i) {
      const size_t input =
          std::find(policy_names, policy_names + policy_input_count, features[i].name()) - policy_names;
      setUpBufferForTensor(i, features[i], input < policy_input_count ? tensors_[input] : nullptr);
    }
    policy_init_state(state_, 0);
  }

 private:
  void* zeros(size_t bytes) { return std::memset(memory_.Allocate(bytes, llvm::Align(64)), 0, bytes); }

  void* evaluateUntyped() override {
    if (policy_run(nullptr, tensors_.data(), &tensors_[policy_input_count], state_, scratch_) != 0)
      Ctx.emitError("the inlining policy met an index out of range");
    return tensors_[policy_input_count];
  }

  llvm::BumpPtrAllocator memory_;
  std::vector<void*> tensors_;
  void* state_ = zeros(policy_state_bytes());
  void* scratch_ = zeros(policy_scratch_bytes(nullptr));
};

}  // namespace

extern "C" llvm::PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "ingot-inliner", LLVM_VERSION_STRING, [](llvm::PassBuilder& builder) {
            if (!policy_is_heuristic) register_advisor<llvm::MLInlineAdvisor, PolicyRunner>(builder);
          }};
}
