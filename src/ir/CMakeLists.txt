ingot_library(ir USES ingot_support fmt::fmt)
