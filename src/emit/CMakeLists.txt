ingot_library(emit USES ingot_codegen PRIVATE lld_elf)
