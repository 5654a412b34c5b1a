find_package(CLI11 CONFIG REQUIRED)

thunkrt_library(cli RECURSE COLD DEPENDS thunkrt_compiler thunkrt_runtime thunkrt_tensor_io CLI11::CLI11
  nlohmann_json::nlohmann_json)
set_source_files_properties(version.cc PROPERTIES
  COMPILE_DEFINITIONS THUNKRT_VERSION="${PROJECT_VERSION}")
# CLI11 is slow to optimise, and runs once.
set_source_files_properties(command_line.cc PROPERTIES
  COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)

# The report is one page, with its style and scripts inside, and the command holds it as a string.
file(GLOB page_files report/page/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})
foreach(file ${page_files})
  cmake_path(GET file STEM part)
  string(TOUPPER ${part} part)
  file(READ ${file} PAGE_${part})
endforeach()
string(CONFIGURE "${PAGE_PAGE}" page @ONLY)
file(CONFIGURE OUTPUT report/page.inc CONTENT "R\"page(@page@)page\"\n" @ONLY)
# Likewise the script that runs ONNX Runtime.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS peer/worker.py)
file(READ peer/worker.py worker)
file(CONFIGURE OUTPUT peer/worker.inc CONTENT "R\"worker(@worker@)worker\"\n" @ONLY)
target_include_directories(thunkrt_cli PRIVATE ${PROJECT_BINARY_DIR})

add_executable(thunkrt_command main.cc)
target_link_libraries(thunkrt_command PRIVATE thunkrt_cli)
target_link_options(thunkrt_command PRIVATE LINKER:--as-needed LINKER:--gc-sections)
set_target_properties(thunkrt_command PROPERTIES OUTPUT_NAME thunkrt)
