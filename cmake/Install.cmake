# What `cmake --install`, the .deb and the wheel hold. The component `wheel` adds what only the last needs.
include(CMakePackageConfigHelpers)

# DT_RPATH, unlike DT_RUNPATH, also serves the libraries that the bundled ones need.
set_target_properties(ingot PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/ingot/bundled")
target_link_options(ingot PRIVATE LINKER:--disable-new-dtags)

install(TARGETS ingot ingot-mlgo-launch ingot_runtime_shared EXPORT ingot RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
install(TARGETS tf_xla_runtime tf_xla_runtime_shared EXPORT ingot DESTINATION lib/ingot/lib)
install(DIRECTORY include/ingot DESTINATION include)
install(FILES LICENSE README.md DESTINATION share/doc/ingot)
install(DIRECTORY docs DESTINATION share/doc/ingot)

write_basic_package_version_file(ingotConfigVersion.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(EXPORT ingot NAMESPACE ingot:: FILE ingotTargets.cmake DESTINATION lib/cmake/ingot)
install(FILES cmake/ingotConfig.cmake cmake/IngotAddModel.cmake ${PROJECT_BINARY_DIR}/ingotConfigVersion.cmake
        DESTINATION lib/cmake/ingot)

if(INGOT_BUNDLE)
  install(CODE "set(program \"$<TARGET_FILE:ingot>\")" COMPONENT wheel EXCLUDE_FROM_ALL)
  install(SCRIPT cmake/BundleLibraries.cmake COMPONENT wheel EXCLUDE_FROM_ALL)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Ingot project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "${PROJECT_DESCRIPTION}")
set(CPACK_PACKAGE_DESCRIPTION "Reads TensorFlow, TFLite and ONNX models, and stands in for TensorFlow's AOT tools.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS graphviz)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)
