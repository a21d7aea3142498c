cmake_minimum_required(VERSION 3.20)
project(spirals CXX)

find_package(ingot REQUIRED)

add_executable(demo main.cpp)
target_compile_features(demo PRIVATE cxx_std_17)
ingot_add_model(demo MODEL model NAME spirals)
