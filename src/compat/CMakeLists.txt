find_package(yaml-cpp REQUIRED)
ingot_library(compat USES ingot_driver PRIVATE CLI11::CLI11 ${YAML_CPP_LIBRARIES})
