pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)
ingot_library(driver USES ingot_import ingot_passes ingot_emit ingot_runtime PRIVATE PkgConfig::libzip Threads::Threads)
