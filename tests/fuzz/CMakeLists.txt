add_library(thunkrt_fuzzing STATIC mutate_bytes.cc mutate_onnx.cc mutate_program.cc run_entries.cc seeds.cc targets.cc)
target_link_libraries(thunkrt_fuzzing
  PUBLIC thunkrt_compiler thunkrt_runtime thunkrt_tensor_io
  PRIVATE thunkrt_testing ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)

add_executable(fuzz_test fuzz_test.cc)
add_dependencies(cpp_tests fuzz_test)
target_link_libraries(fuzz_test PRIVATE thunkrt_fuzzing GTest::gmock_main)
gtest_discover_tests(fuzz_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                     WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

add_executable(mutate EXCLUDE_FROM_ALL mutate_main.cc)
target_link_libraries(mutate PRIVATE thunkrt_fuzzing)

if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_executable(fuzzer EXCLUDE_FROM_ALL libfuzzer_main.cc)
  target_link_libraries(fuzzer PRIVATE thunkrt_fuzzing)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
