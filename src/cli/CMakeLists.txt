ingot_library(cli USES ingot_compat ingot_tools ingot_training PRIVATE nlohmann_json::nlohmann_json)

add_executable(ingot main.cpp)
target_link_libraries(ingot PRIVATE ingot_cli CLI11::CLI11)
target_compile_definitions(ingot PRIVATE INGOT_VERSION="${PROJECT_VERSION}")
# The build folder has the layout of an installation, so that its parts find each other in the same way.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
file(CREATE_LINK ../ingot ${PROJECT_BINARY_DIR}/bin/ingot SYMBOLIC)
