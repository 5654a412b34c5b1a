# Parsing the standard library and Abseil is most of the cost of a small source file.
set(THUNKRT_COMMON_HEADERS
  <algorithm> <array> <atomic> <cmath> <complex> <deque> <functional> <map> <memory> <numeric>
  <optional> <random> <set> <string> <variant> <vector>
  <absl/container/flat_hash_map.h> <absl/container/flat_hash_set.h> <absl/functional/function_ref.h>
  <absl/status/status_macros.h> <absl/status/statusor.h> <absl/strings/str_cat.h>
  <absl/strings/str_format.h> <absl/strings/str_join.h> <absl/types/span.h>)

# thunkrt_precompile(TARGET HEADER...) adds a target whose headers others reuse.
function(thunkrt_precompile target)
  add_library(${target} OBJECT ${PROJECT_SOURCE_DIR}/cmake/empty.cc)
  target_link_libraries(${target} PRIVATE absl::base)
  target_precompile_headers(${target} PRIVATE ${THUNKRT_COMMON_HEADERS} ${ARGN})
endfunction()

# thunkrt_library(NAME [RECURSE] [COLD] DEPENDS ...) builds the current folder's sources as the
# static library thunkrt_NAME. COLD code never runs inside a model: it is optimised less, which
# halves its build time.
function(thunkrt_library name)
  cmake_parse_arguments(ARG "RECURSE;COLD" "" "DEPENDS" ${ARGN})
  if(ARG_RECURSE)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  else()
    file(GLOB sources CONFIGURE_DEPENDS *.cc)
  endif()
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(thunkrt_${name} STATIC ${sources} ${PROJECT_SOURCE_DIR}/cmake/empty.cc)
  target_include_directories(thunkrt_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(thunkrt_${name} PUBLIC ${ARG_DEPENDS})
  if(ARG_COLD)
    target_compile_options(thunkrt_${name} PRIVATE -O1)
    target_precompile_headers(thunkrt_${name} REUSE_FROM thunkrt_cold_headers)
  else()
    target_precompile_headers(thunkrt_${name} REUSE_FROM thunkrt_headers)
  endif()
endfunction()
