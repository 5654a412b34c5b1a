find_package(dlpack CONFIG REQUIRED)

thunkrt_library(api DEPENDS thunkrt_runtime dlpack::dlpack)
target_include_directories(thunkrt_api PUBLIC include)
set_source_files_properties(runtime.cc PROPERTIES
  COMPILE_DEFINITIONS THUNKRT_VERSION="${PROJECT_VERSION}")

add_library(thunkrt SHARED ${PROJECT_SOURCE_DIR}/cmake/empty.cc $<TARGET_OBJECTS:thunkrt_api>)
add_library(thunkrt::thunkrt ALIAS thunkrt)
target_link_libraries(thunkrt PRIVATE thunkrt_runtime)
target_include_directories(thunkrt INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
# It is never unloaded, because a worker may still be in it after the last handle is destroyed.
target_link_options(thunkrt PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:--as-needed
  LINKER:-z,nodelete)
set_target_properties(thunkrt PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
