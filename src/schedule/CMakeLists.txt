ingot_library(schedule USES ingot_loops ingot_target)
