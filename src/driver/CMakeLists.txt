ingot_library(driver USES ingot_import ingot_passes ingot_emit)
