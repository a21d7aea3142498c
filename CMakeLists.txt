cmake_minimum_required(VERSION 3.25)
project(ingot VERSION 0.1.0 LANGUAGES C CXX DESCRIPTION "Compiles a trained model into one object file")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT CMAKE_BUILD_TYPE)
  # The time goes into LLVM and the generated code; more optimisation here only slows the build.
  add_compile_options(-O1)
endif()

option(INGOT_TESTS "Build the unit tests" OFF)
option(INGOT_PYTHON "Build the Python module" OFF)
option(INGOT_BUNDLE "Copy the shared libraries that Ingot needs into its wheel" ON)
option(INGOT_WERROR "Make warnings errors" OFF)
# Most of a file's compile time goes into the standard headers, so files are compiled in groups.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)

# Constant folding must give the same bits on every host.
add_compile_options(-ffp-contract=off -Wall -Wextra -Wno-missing-field-initializers $<$<BOOL:${INGOT_WERROR}>:-Werror>)

find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(CLI11 REQUIRED)
include(cmake/Llvm.cmake)

# Makes the sources of the current folder the library ingot_NAME. It can include the headers of no folder but its own
# and those of the libraries it USES, so the build enforces the direction of the dependencies.
function(ingot_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;PRIVATE")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(ingot_${name} STATIC ${sources})
  set(headers ${PROJECT_BINARY_DIR}/headers/${name})
  file(MAKE_DIRECTORY ${headers})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${headers}/${name} SYMBOLIC)
  target_include_directories(ingot_${name} PUBLIC ${headers})
  target_link_libraries(ingot_${name} PUBLIC ${arg_USES} PRIVATE ${arg_PRIVATE})
endfunction()

add_subdirectory(src/ir)
add_subdirectory(src/import)
add_subdirectory(src/passes)
add_subdirectory(src/plan)
add_subdirectory(src/codegen)
add_subdirectory(src/emit)
add_subdirectory(src/driver)
add_subdirectory(src/runtime)
add_subdirectory(src/compat)
add_subdirectory(src/mlgo)
add_subdirectory(src/cli)
add_subdirectory(compat)
include(cmake/Install.cmake)

if(INGOT_PYTHON)
  add_subdirectory(python)
endif()
if(INGOT_TESTS)
  add_subdirectory(tests/unit)
endif()
