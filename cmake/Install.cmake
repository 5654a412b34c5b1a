# `cmake --install` and `cpack`. The component "library" is what a host needs; "command" adds thunkrt.

include(CMakePackageConfigHelpers)

# Otherwise CMake pads the built file's search path with empty entries, which mean the current folder.
set_target_properties(thunkrt PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS thunkrt EXPORT thunkrt LIBRARY DESTINATION lib COMPONENT library)
install(DIRECTORY api/include/ DESTINATION include COMPONENT library)
install(FILES LICENSE NOTICE DESTINATION share/doc/thunkrt COMPONENT library)
install(EXPORT thunkrt NAMESPACE thunkrt:: FILE thunkrt-targets.cmake DESTINATION lib/cmake/thunkrt
        COMPONENT library)
write_basic_package_version_file(thunkrt-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/thunkrt-config.cmake ${PROJECT_BINARY_DIR}/thunkrt-config-version.cmake
        DESTINATION lib/cmake/thunkrt COMPONENT library)
configure_file(cmake/thunkrt.pc.in thunkrt.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/thunkrt.pc DESTINATION lib/pkgconfig COMPONENT library)

if(THUNKRT_BUILD_TOOLS)
  set_target_properties(thunkrt_command PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS thunkrt_command RUNTIME DESTINATION bin COMPONENT command)
endif()
thunkrt_install_dependencies(lib/thunkrt library command)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME thunkrt-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "${PROJECT_DESCRIPTION}")
# One pass over every component, so that the dependencies are bundled once.
set(CPACK_MONOLITHIC_INSTALL ON)
include(CPack)
