# This code goes into users' programs, so it links no library but `abi` and `support`.
ingot_library(runtime USES ingot_abi fmt::fmt-header-only
              PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)
target_include_directories(ingot_runtime PUBLIC ${PROJECT_SOURCE_DIR}/include)
set_target_properties(ingot_runtime PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                                               OUTPUT_NAME ingot_loader)
target_compile_options(ingot_runtime PRIVATE -O2)

add_library(ingot_runtime_shared SHARED main.cpp)
target_link_libraries(ingot_runtime_shared PRIVATE ingot_runtime)
target_include_directories(ingot_runtime_shared INTERFACE $<INSTALL_INTERFACE:include>)
target_link_options(ingot_runtime_shared PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(ingot_runtime_shared PROPERTIES OUTPUT_NAME ingot_runtime EXPORT_NAME runtime SOVERSION 1
                      CXX_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
