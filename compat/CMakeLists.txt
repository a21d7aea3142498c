# lib/ingot: the tools under their own names, and what stands in for TensorFlow's package.
set(staged ${PROJECT_BINARY_DIR}/lib/ingot)
foreach(tool saved_model_cli tfcompile tf2xla_supported_ops cmsml_check_aot_compatibility cmsml_compile_tf_graph
             cms_tfaot_compile)
  configure_file(tool.sh.in ${staged}/bin/${tool} @ONLY)
  install(PROGRAMS ${staged}/bin/${tool} DESTINATION lib/ingot/bin)
endforeach()
foreach(folder include xla_aot_runtime_src)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${folder} ${staged}/${folder} SYMBOLIC)
  install(DIRECTORY ${folder} DESTINATION lib/ingot)
endforeach()

add_library(tf_xla_runtime STATIC xla_aot_runtime_src/runtime.cpp)
add_library(tf_xla_runtime_shared SHARED xla_aot_runtime_src/runtime.cpp)
foreach(library tf_xla_runtime tf_xla_runtime_shared)
  target_include_directories(${library} INTERFACE $<INSTALL_INTERFACE:lib/ingot/include>)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME tf_xla_runtime POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF
                        ARCHIVE_OUTPUT_DIRECTORY ${staged}/lib LIBRARY_OUTPUT_DIRECTORY ${staged}/lib)
endforeach()
