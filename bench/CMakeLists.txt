find_package(benchmark CONFIG REQUIRED)

# Each NAME_benchmark.cc becomes build/bin/NAME_benchmark.
file(GLOB sources CONFIGURE_DEPENDS *_benchmark.cc)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE thunkrt_runtime benchmark::benchmark_main)
  target_compile_options(${name} PRIVATE -O1)
endforeach()

foreach(host bind_time host_memory)
  add_executable(${host} ${host}.cc)
  target_link_libraries(${host} PRIVATE thunkrt)
endforeach()

add_executable(speedup_model speedup_model.cc)
target_link_libraries(speedup_model PRIVATE thunkrt_runtime)
target_compile_options(speedup_model PRIVATE -O0)

add_executable(memory_bandwidth memory_bandwidth.cc)
find_package(Threads REQUIRED)
target_link_libraries(memory_bandwidth PRIVATE thunkrt_base Threads::Threads)
