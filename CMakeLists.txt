cmake_minimum_required(VERSION 3.25)
project(thunkrt VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Runs compiled JAX and ONNX models on the CPU")

option(THUNKRT_DEVELOPER "Build tests, examples and benchmarks, with warnings as errors" OFF)
option(THUNKRT_BUILD_TOOLS "Build the compiler and the thunkrt command" ${PROJECT_IS_TOP_LEVEL})
option(THUNKRT_BUILD_PYTHON "Build the Python package, which needs the tools" ${THUNKRT_DEVELOPER})
option(THUNKRT_FIND_DEPENDENCIES "Inside another project, use its compiler and libraries" OFF)

if(NOT PROJECT_IS_TOP_LEVEL AND NOT THUNKRT_FIND_DEPENDENCIES)
  include(cmake/SelfContained.cmake)
  return()
endif()

include(cmake/Toolchain.cmake)
include(cmake/Rooms.cmake)

find_package(absl CONFIG REQUIRED)
find_package(dnnl CONFIG REQUIRED)
find_package(flatbuffers CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(TBB CONFIG REQUIRED)

include(cmake/Bundle.cmake)

thunkrt_precompile(thunkrt_headers)
# GCC refuses headers that were precompiled at another level of optimisation.
thunkrt_precompile(thunkrt_cold_headers)
target_compile_options(thunkrt_cold_headers PRIVATE -O1)

foreach(room base program serialization machine runtime backends thunks api)
  add_subdirectory(${room})
endforeach()

if(THUNKRT_BUILD_TOOLS)
  find_package(nlohmann_json CONFIG REQUIRED)
  add_subdirectory(tensor_io)
  add_subdirectory(compiler)
  add_subdirectory(cli)
  if(THUNKRT_BUILD_PYTHON OR SKBUILD)
    add_subdirectory(python)
  endif()
  add_executable(thunkrt::command ALIAS thunkrt_command)
endif()

# A wheel has install rules of its own.
if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  include(cmake/Install.cmake)
endif()

if(THUNKRT_DEVELOPER)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
  add_subdirectory(examples)
endif()
