ingot_library(report USES ingot_driver PRIVATE nlohmann_json::nlohmann_json)
