ingot_library(import USES ingot_ir)
