# The readers of the upper libraries are named one by one, so that the rest of those need not be built.
set(readers compat/aot_config.cpp compat/text.cpp emit/identifiers.cpp mlgo/channel.cpp mlgo/tensor_spec.cpp
            tools/npy.cpp tools/npz.cpp training/linking.cpp training/object_file.cpp)
list(TRANSFORM readers PREPEND ${PROJECT_SOURCE_DIR}/src/)
add_library(fuzzed_readers OBJECT ${readers})
target_include_directories(fuzzed_readers PRIVATE ${PROJECT_SOURCE_DIR}/src)
# The target `llvm` would hide the sanitizer's malloc from shared libraries.
target_include_directories(fuzzed_readers SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(fuzzed_readers PRIVATE LLVMObject)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(fuzz ${sources})
target_include_directories(fuzz PRIVATE ${PROJECT_SOURCE_DIR}/src)
# Paths through the mutators are not worth finding.
target_compile_options(fuzz PRIVATE -fno-sanitize=fuzzer-no-link)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)
find_package(yaml-cpp REQUIRED)
target_link_libraries(fuzz PRIVATE fuzzed_readers ingot_import ingot_passes ingot_schedule ingot_schemas PkgConfig::libzip
                                   ${YAML_CPP_LIBRARIES})
