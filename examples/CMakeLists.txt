# Builds as part of thunkrt, or alone against an installed copy:
#   cmake -S examples -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build && ctest --test-dir build
cmake_minimum_required(VERSION 3.21)
if(NOT TARGET thunkrt::thunkrt)
  project(thunkrt_examples LANGUAGES C CXX)
  find_package(thunkrt CONFIG REQUIRED)
  enable_testing()
endif()
find_package(Threads REQUIRED)
set(here ${CMAKE_CURRENT_SOURCE_DIR})

# compile_model(NAME MODEL... [WEIGHTS FILE]) makes NAME.thunk.
function(compile_model name)
  cmake_parse_arguments(ARG "" WEIGHTS "" ${ARGN})
  list(TRANSFORM ARG_WEIGHTS PREPEND --weights= OUTPUT_VARIABLE weights)
  add_custom_command(OUTPUT ${name}.thunk VERBATIM
    COMMAND thunkrt::command compile ${ARG_UNPARSED_ARGUMENTS} ${weights} -o ${name}.thunk
    DEPENDS thunkrt::command ${ARG_UNPARSED_ARGUMENTS} ${ARG_WEIGHTS})
  add_custom_target(${name}_model ALL DEPENDS ${name}.thunk)
endfunction()

function(build_host folder source)
  add_executable(example_${folder} ${folder}/${source})
  target_link_libraries(example_${folder} PRIVATE thunkrt::thunkrt Threads::Threads)
  target_compile_features(example_${folder} PRIVATE c_std_99 cxx_std_20)
endfunction()

# add_host(FOLDER SOURCE MODEL EXPECTED) builds a host, and tests that it prints EXPECTED.
function(add_host folder source model expected)
  build_host(${folder} ${source})
  add_dependencies(example_${folder} ${model}_model)
  add_test(NAME examples/${folder} COMMAND example_${folder} ${model}.thunk)
  set_tests_properties(examples/${folder} PROPERTIES PASS_REGULAR_EXPRESSION "^${expected}\n$")
endfunction()

compile_model(digits ${here}/digits/digits.hlo WEIGHTS ${here}/digits/weights.safetensors)
compile_model(decoder ${here}/decoder/step.hlo)
compile_model(custom_call ${here}/custom_call/median.hlo)
foreach(LENGTH 4 16 64)
  configure_file(padding/mean.hlo.in mean_${LENGTH}.hlo @ONLY)
  list(APPEND means ${CMAKE_CURRENT_BINARY_DIR}/mean_${LENGTH}.hlo)
endforeach()
compile_model(padding ${means})

add_host(c_host main.c digits "That is a 4")
add_host(server main.cc digits "4 threads read 0 1 7 0")
add_host(decoder main.cc decoder "1 2 4 8 6 2 4 8")
add_host(custom_call main.cc custom_call "medians, doubled: 6 40")
add_host(padding main.cc padding
  "3 values in mean_4: 2\n5 values in mean_16: 3\n40 values in mean_64: 20.5")
build_host(jax_to_cpp host.cc)  # Its model needs JAX, so tests/peers runs it.
build_host(speech main.cc)  # Its model is a download, so ./dev models runs it.
# Its tokenizer is a download too, so ./dev chat links it.
add_library(example_chat OBJECT chat/main.cc)
target_link_libraries(example_chat PRIVATE thunkrt::thunkrt)
target_compile_features(example_chat PRIVATE cxx_std_20)
