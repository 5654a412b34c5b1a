find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module Development.SABIModule NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

# build/python is a complete package for the tests: the modules, and links to the rest.
set(package ${CMAKE_CURRENT_BINARY_DIR}/thunkrt)
file(MAKE_DIRECTORY ${package}/bin)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/thunkrt thunkrt/*.py thunkrt/*.pyi)
foreach(source ${sources})
  cmake_path(GET source PARENT_PATH folder)
  file(MAKE_DIRECTORY ${package}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/thunkrt/${source} ${package}/${source} SYMBOLIC)
endforeach()
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/thunkrt ${package}/bin/thunkrt SYMBOLIC)

# Debian keeps part of Python's headers where a toolchain with a sysroot does not look.
if(Python_INCLUDE_DIRS MATCHES "^/usr/include/")
  add_compile_options("SHELL:-idirafter /usr/include")
endif()

# From Python 3.12 on, one build serves every version. Python would prefer an older build's modules to these.
if(Python_VERSION VERSION_GREATER_EQUAL 3.12)
  file(GLOB older_modules ${package}/*.cpython-*.so)
  foreach(file ${older_modules})
    file(REMOVE ${file})
  endforeach()
endif()
foreach(module runtime compiler)
  nanobind_add_module(_${module} STABLE_ABI NB_SUPPRESS_WARNINGS NB_DOMAIN thunkrt ${module}_module.cc)
  target_include_directories(_${module} PRIVATE ${PROJECT_SOURCE_DIR})
  set_target_properties(_${module} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
endforeach()
target_sources(_runtime PRIVATE fingerprint.cc stoppable_run.cc ${PROJECT_SOURCE_DIR}/base/chunks.cc)
set_source_files_properties(fingerprint.cc PROPERTIES COMPILE_OPTIONS -O3)
target_include_directories(_runtime SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(_runtime PRIVATE thunkrt Python::NumPy Threads::Threads ${CMAKE_DL_LIBS})
# Of the C interface, the compiler needs only the codes of errors.
target_sources(_compiler PRIVATE ${PROJECT_SOURCE_DIR}/api/errors.cc)
target_include_directories(_compiler PRIVATE ${PROJECT_SOURCE_DIR}/api/include)
target_link_libraries(_compiler PRIVATE thunkrt_compiler thunkrt_tensor_io)
target_link_options(_compiler PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed)

add_custom_target(thunkrt_python DEPENDS _runtime _compiler thunkrt_command)

if(SKBUILD)
  install(TARGETS _runtime _compiler LIBRARY DESTINATION thunkrt)
  install(TARGETS thunkrt_command RUNTIME DESTINATION thunkrt/bin)
  # A wheel cannot hold links, so the library goes by the name that is asked for.
  install(PROGRAMS $<TARGET_FILE:thunkrt> RENAME $<TARGET_SONAME_FILE_NAME:thunkrt> DESTINATION thunkrt/libs)
  thunkrt_install_dependencies(thunkrt/libs Unspecified)
endif()
