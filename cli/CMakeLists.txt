find_package(CLI11 CONFIG REQUIRED)

thunkrt_library(cli RECURSE COLD DEPENDS thunkrt_compiler thunkrt_tensor_io CLI11::CLI11)
set_source_files_properties(version.cc PROPERTIES
  COMPILE_DEFINITIONS THUNKRT_VERSION="${PROJECT_VERSION}")
# CLI11 is slow to optimise, and runs once.
set_source_files_properties(command_line.cc PROPERTIES
  COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)

add_executable(thunkrt_command main.cc)
target_link_libraries(thunkrt_command PRIVATE thunkrt_cli)
set_target_properties(thunkrt_command PROPERTIES OUTPUT_NAME thunkrt)
