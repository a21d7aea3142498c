# find_package(ingot). docs/install.md lists what it defines.
if(CMAKE_VERSION VERSION_LESS 3.20)
  set(ingot_FOUND FALSE)
  set(ingot_NOT_FOUND_MESSAGE "Ingot's package needs CMake 3.20 or later.")
  return()
endif()

include(${CMAKE_CURRENT_LIST_DIR}/ingotTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/IngotAddModel.cmake)
if(NOT TARGET tf_xla_runtime)
  add_library(tf_xla_runtime ALIAS ingot::tf_xla_runtime)
endif()
