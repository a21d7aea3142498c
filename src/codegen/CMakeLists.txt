ingot_library(codegen USES ingot_plan PRIVATE llvm)
