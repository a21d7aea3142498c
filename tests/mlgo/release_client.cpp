// Asks a generated class for decisions as LLVM's inliner does. It reads a line with a selector, and then
// features.
#include <llvm/Analysis/InlineModelFeatureMaps.h>
#include <llvm/Analysis/ReleaseModeModelRunner.h>

#include <iostream>

#include "InlinerSizeModel.h"

#ifndef LLVM_HAVE_TF_AOT_INLINERSIZEMODEL
#error "LLVM's CMake module did not take the model"
#endif

int main() {
  std::string selector;
  std::getline(std::cin, selector);
  llvm::LLVMContext context;
  llvm::ReleaseModeModelRunner<llvm::InlinerSizeModel> runner(
      context, llvm::FeatureMap, llvm::DecisionName,
      llvm::EmbeddedModelRunnerOptions().setModelSelector(selector));
  for (;;) {
    for (size_t i = 0; i < llvm::FeatureMap.size(); ++i) std::cin >> *runner.getTensor<int64_t>(i);
    if (!std::cin) return 0;
    std::cout << runner.evaluate<int64_t>() << '\n';
  }
}
