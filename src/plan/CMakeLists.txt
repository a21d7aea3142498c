ingot_library(plan USES ingot_ir)
