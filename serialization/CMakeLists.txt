thunkrt_library(serialization COLD DEPENDS thunkrt_program flatbuffers::flatbuffers)

# xxHash is used as a header only. Hashing is most of the time that a large file takes to load.
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
target_include_directories(thunkrt_serialization SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
set_source_files_properties(checksum.cc PROPERTIES COMPILE_OPTIONS -O3 SKIP_PRECOMPILE_HEADERS ON)
