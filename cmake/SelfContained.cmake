# thunkrt inside another project. It is built by `./dev install`, with its own compiler and
# libraries, so the project needs none of them and keeps its own settings.

set(prefix ${CMAKE_CURRENT_BINARY_DIR}/installed)
set(library ${prefix}/lib/libthunkrt.so.0)
set(outputs ${library})
if(THUNKRT_BUILD_TOOLS)
  list(APPEND outputs ${prefix}/bin/thunkrt)
else()
  set(selection --library-only)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS api/* backends/* base/* cli/* cmake/* compiler/* machine/* program/* runtime/*
     serialization/* tensor_io/* thunks/*)
add_custom_command(OUTPUT ${outputs} DEPENDS ${sources} USES_TERMINAL VERBATIM
  COMMAND ${CMAKE_COMMAND} -E env --unset=CFLAGS --unset=CXXFLAGS --unset=LDFLAGS --unset=DESTDIR
          --unset=MAKEFLAGS ${PROJECT_SOURCE_DIR}/dev install ${selection} ${prefix}
  COMMAND ${CMAKE_COMMAND} -E touch_nocreate ${outputs})
add_custom_target(thunkrt_install DEPENDS ${outputs})

add_library(thunkrt::thunkrt SHARED IMPORTED GLOBAL)
set_target_properties(thunkrt::thunkrt PROPERTIES IMPORTED_LOCATION ${library}
  INTERFACE_INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/api/include)
add_dependencies(thunkrt::thunkrt thunkrt_install)

if(THUNKRT_BUILD_TOOLS)
  add_executable(thunkrt::command IMPORTED GLOBAL)
  set_target_properties(thunkrt::command PROPERTIES IMPORTED_LOCATION ${prefix}/bin/thunkrt)
  add_dependencies(thunkrt::command thunkrt_install)
endif()
