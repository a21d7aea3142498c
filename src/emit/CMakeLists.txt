ingot_library(emit USES ingot_codegen PRIVATE ingot_runtime lld_elf nlohmann_json::nlohmann_json)
