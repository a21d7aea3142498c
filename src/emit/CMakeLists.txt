find_package(LLD REQUIRED CONFIG HINTS ${LLVM_LIBRARY_DIR}/cmake/lld)
ingot_library(emit USES ingot_codegen PRIVATE llvm lldELF lldCommon nlohmann_json::nlohmann_json)
