# find_package(thunkrt) gives the library thunkrt::thunkrt and, if it was installed, the executable
# thunkrt::command.

include(${CMAKE_CURRENT_LIST_DIR}/thunkrt-targets.cmake)

get_filename_component(_thunkrt_command ${CMAKE_CURRENT_LIST_DIR}/../../../bin/thunkrt ABSOLUTE)
if(EXISTS ${_thunkrt_command} AND NOT TARGET thunkrt::command)
  add_executable(thunkrt::command IMPORTED)
  set_target_properties(thunkrt::command PROPERTIES IMPORTED_LOCATION ${_thunkrt_command})
endif()
unset(_thunkrt_command)
