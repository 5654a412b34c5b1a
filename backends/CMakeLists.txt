thunkrt_library(backends RECURSE DEPENDS thunkrt_runtime hwy::hwy)

# Each target compiles every kernel again, so only AVX2, AVX-512, NEON and the fallback are kept.
target_compile_definitions(thunkrt_backends PUBLIC
  "HWY_DISABLED_TARGETS=(~(HWY_AVX2|HWY_AVX3|HWY_NEON|HWY_NEON_WITHOUT_AES|HWY_EMU128|HWY_SCALAR))")
# The fallback is SCALAR, as Highway itself decides for older GCCs: EMU128 gives 0 for x / 0.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU" OR CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 16)
  target_compile_definitions(thunkrt_backends PUBLIC HWY_BROKEN_EMU128=1)
endif()
# On Arm, Highway's second NEON target adds only AES, and GCC cannot compile structs of vectors for it.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  target_compile_definitions(thunkrt_backends PUBLIC HWY_COMPILE_ONLY_STATIC)
endif()

# GCC interleaves the long chains of several vectors only if it schedules before it allocates registers.
set_source_files_properties(highway/tile/math_kernels.cc PROPERTIES COMPILE_OPTIONS
  "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")
