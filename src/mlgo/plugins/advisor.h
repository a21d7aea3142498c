// What the plugins that decide inlining share.
#include <llvm/Analysis/InlineModelFeatureMaps.h>
#include <llvm/Analysis/MLInlineAdvisor.h>
#include <llvm/IR/Module.h>
#include <llvm/Passes/PassBuilder.h>

#if LLVM_VERSION_MAJOR >= 22
#include <llvm/Plugins/PassPlugin.h>
#else
#include <llvm/Passes/PassPlugin.h>
#endif

// The advisor needs it, but its factory is not given it. ThinLTO has one for each thread.
static thread_local llvm::ModuleAnalysisManager* module_analyses;

template <class Advisor, class Runner>
llvm::InlineAdvisor* make_advisor(llvm::Module& module, llvm::FunctionAnalysisManager& analyses,
                                  llvm::InlineParams parameters, llvm::InlineContext where) {
  const auto make_runner = [&](const std::vector<llvm::TensorSpec>& features) {
    return std::make_unique<Runner>(module.getContext(), features);
  };
  // LLVM asks this only where -ml-inliner-skip-policy says so.
  const auto heuristic = [&module, &analyses, parameters, where](llvm::CallBase& call) {
    llvm::DefaultInlineAdvisor advisor(module, analyses, parameters, where);
    const auto advice = advisor.getAdvice(call);
    advice->recordUnattemptedInlining();
    return advice->isInliningRecommended();
  };
#if LLVM_VERSION_MAJOR >= 22
  return new Advisor(module, *module_analyses, make_runner, heuristic);
#else
  return new Advisor(module, *module_analyses, make_runner(llvm::FeatureMap), heuristic);
#endif
}

template <class Advisor, class Runner>
void register_advisor(llvm::PassBuilder& builder) {
  builder.registerAnalysisRegistrationCallback([](llvm::ModuleAnalysisManager& analyses) {
    module_analyses = &analyses;
    analyses.registerPass([] { return llvm::PluginInlineAdvisorAnalysis(make_advisor<Advisor, Runner>); });
  });
}
