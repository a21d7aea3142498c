ingot_library(passes USES ingot_ir)
