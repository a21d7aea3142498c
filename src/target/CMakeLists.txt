ingot_library(target)
