ingot_library(codegen USES ingot_abi ingot_schedule PRIVATE llvm)
# GCC misreads the operator new of LLVM's GlobalVariable.
target_compile_options(ingot_codegen PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-mismatched-new-delete>)
