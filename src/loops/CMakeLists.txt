ingot_library(loops USES ingot_ir)
