find_package(CLI11 REQUIRED)
ingot_library(cli USES ingot_driver PRIVATE nlohmann_json::nlohmann_json)

add_executable(ingot main.cpp)
target_link_libraries(ingot PRIVATE ingot_cli CLI11::CLI11)
target_compile_definitions(ingot PRIVATE INGOT_VERSION="${PROJECT_VERSION}")
