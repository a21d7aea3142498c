# Stands in for the folder of this name in TensorFlow's package, which LLVM adds to its own build.
cmake_minimum_required(VERSION 3.13)
project(tf_xla_runtime CXX)

add_library(tf_xla_runtime STATIC runtime.cpp)
target_include_directories(tf_xla_runtime SYSTEM INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/../include>)
set_target_properties(tf_xla_runtime PROPERTIES POSITION_INDEPENDENT_CODE ON)
