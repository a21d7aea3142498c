# The launcher runs once for each module, so it links neither LLVM nor protobuf.
ingot_library(mlgo USES ingot_runtime nlohmann_json::nlohmann_json)

# The plugins are built with the user's clang, so their sources travel as text.
foreach(plugin inliner probe reward)
  file(READ plugins/${plugin}.cc ${plugin}_source)
  foreach(header advice.h advisor.h)
    file(READ plugins/${header} text)
    string(REPLACE "#include \"${header}\"" "${text}" ${plugin}_source "${${plugin}_source}")
  endforeach()
endforeach()
file(GLOB plugin_files plugins/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${plugin_files})
configure_file(plugins/sources.h.in plugin_sources_generated.h @ONLY)
target_include_directories(ingot_mlgo PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

add_executable(ingot-mlgo-launch main.cpp)
target_link_libraries(ingot-mlgo-launch PRIVATE ingot_mlgo)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
file(CREATE_LINK ../ingot-mlgo-launch ${PROJECT_BINARY_DIR}/bin/ingot-mlgo-launch SYMBOLIC)
