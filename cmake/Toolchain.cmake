# Compiler settings for every target of the project.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

add_compile_definitions(ABSL_DEFINE_UNQUALIFIED_STATUS_MACROS)

# Multiply-adds are fused only where a kernel asks, so results do not depend on the compiler.
add_compile_options(-ffp-contract=off -fno-math-errno)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare -Wno-psabi)
add_compile_options(-Wno-dangling-else)  # Raised by `if (x) RETURN_IF_ERROR(y);`, which is safe.
if(THUNKRT_DEVELOPER)
  add_compile_options(-Werror)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC raises these falsely inside std::variant and std::vector once they are inlined.
  add_compile_options(-Wno-maybe-uninitialized -Wno-stringop-overflow -Wno-array-bounds
                      $<$<COMPILE_LANGUAGE:CXX>:-Wno-dangling-reference> -Wno-free-nonheap-object)
endif()

find_program(THUNKRT_CCACHE ccache)
if(THUNKRT_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${THUNKRT_CCACHE})
endif()
find_program(THUNKRT_MOLD mold)
if(THUNKRT_MOLD AND THUNKRT_DEVELOPER)
  add_link_options(-fuse-ld=mold)
endif()
