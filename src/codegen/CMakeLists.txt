ingot_library(codegen USES ingot_ir PRIVATE llvm)
