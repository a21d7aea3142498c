ingot_library(ir USES fmt::fmt)
