ingot_library(ops USES ingot_ir)
