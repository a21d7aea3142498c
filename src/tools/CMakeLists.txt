pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)
ingot_library(tools USES ingot_driver PRIVATE PkgConfig::libzip Threads::Threads nlohmann_json::nlohmann_json)
