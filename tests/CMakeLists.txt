find_package(GTest CONFIG REQUIRED)
find_package(ONNX CONFIG REQUIRED)
find_package(Python COMPONENTS Interpreter REQUIRED)
include(GoogleTest)

add_compile_options(-O0)  # Tests spend their time in the libraries.
thunkrt_precompile(thunkrt_test_headers <gmock/gmock.h> <gtest/gtest.h>)
target_link_libraries(thunkrt_test_headers PRIVATE GTest::gmock)

file(GLOB support CONFIGURE_DEPENDS testing/*.cc)
add_library(thunkrt_testing STATIC ${support})
target_link_libraries(thunkrt_testing PUBLIC thunkrt_base GTest::gmock PRIVATE $<LINK_ONLY:thunkrt_runtime>)
target_precompile_headers(thunkrt_testing REUSE_FROM thunkrt_test_headers)

add_custom_target(cpp_tests)

# thunkrt_tests(FOLDER LIBRARY...) builds tests/FOLDER/*.cc as build/bin/FOLDER_test.
function(thunkrt_tests folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  if(NOT sources)
    return()
  endif()
  string(REPLACE "/" "_" name ${folder}_test)
  add_executable(${name} ${sources})
  add_dependencies(cpp_tests ${name})
  target_link_libraries(${name} PRIVATE thunkrt_testing ${ARGN} GTest::gmock_main)
  target_compile_options(${name} PRIVATE -fPIC)  # As the precompiled headers are.
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  target_precompile_headers(${name} REUSE_FROM thunkrt_test_headers)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

thunkrt_tests(base thunkrt_base)
thunkrt_tests(program thunkrt_program)
thunkrt_tests(machine thunkrt_machine)
thunkrt_tests(backends thunkrt_backends)
thunkrt_tests(runtime thunkrt_runtime)
thunkrt_tests(thunks thunkrt_runtime thunkrt_ir)
thunkrt_tests(serialization thunkrt_runtime)
thunkrt_tests(api thunkrt_api)
thunkrt_tests(tensor_io thunkrt_tensor_io)
thunkrt_tests(compiler thunkrt_compiler)
thunkrt_tests(compiler/ir thunkrt_ir)
thunkrt_tests(compiler/hlo thunkrt_hlo)
thunkrt_tests(compiler/stablehlo thunkrt_stablehlo)
thunkrt_tests(compiler/onnx thunkrt_onnx ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
thunkrt_tests(compiler/sequence thunkrt_sequence)
add_subdirectory(fuzz)

# TSan cannot see oneTBB's own synchronisation, so it gets the team's tests, which bring their own threads.
add_executable(team_under_tsan EXCLUDE_FROM_ALL machine/team_test.cc ${PROJECT_SOURCE_DIR}/machine/team.cc)
target_link_libraries(team_under_tsan PRIVATE thunkrt_base GTest::gmock_main)
target_compile_options(team_under_tsan PRIVATE -fsanitize=thread -O1 -g1)
target_link_options(team_under_tsan PRIVATE -fsanitize=thread)

add_executable(c_host api/c_host.c)
target_include_directories(c_host PRIVATE ${PROJECT_SOURCE_DIR}/api/include)
find_package(Threads REQUIRED)
target_link_libraries(c_host PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)
set_target_properties(c_host PROPERTIES ENABLE_EXPORTS ON C_VISIBILITY_PRESET default)
add_dependencies(c_host thunkrt)

add_executable(soak soak/soak.cc)
target_link_libraries(soak PRIVATE thunkrt_testing thunkrt_api)
foreach(mode threads one-cpu tbb)
  add_test(NAME soak/${mode} COMMAND soak 1 ${mode})
endforeach()

# Without AVX2 the rule for backends gives oneDNN more products, and it has other kernels.
add_test(NAME products/sse41 COMMAND thunks_test --gtest_filter=MatmulThunk.*OneDnn*:ConvolutionThunk.*OneDnn*)
set_tests_properties(products/sse41 PROPERTIES ENVIRONMENT ONEDNN_MAX_CPU_ISA=SSE41)

add_library(oldest_cpu MODULE compatibility/oldest_cpu.cc)
target_link_libraries(oldest_cpu PRIVATE hwy::hwy)

# Each folder of Python tests is one CTest test. They find the command through THUNKRT.
file(GLOB_RECURSE python_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.py)
list(TRANSFORM python_tests REPLACE "/[^/]*$" "")
list(REMOVE_DUPLICATES python_tests)
list(FILTER python_tests EXCLUDE REGEX "^(peers|install|ray)")  # These have ./dev commands of their own.
foreach(folder ${python_tests})
  add_test(NAME python/${folder} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
           COMMAND Python::Interpreter -m pytest -q -p no:cacheprovider tests/${folder})
  set_tests_properties(python/${folder} PROPERTIES ENVIRONMENT
    "THUNKRT=${PROJECT_BINARY_DIR}/bin/thunkrt;PYTHONPATH=${PROJECT_BINARY_DIR}/python")
endforeach()
