# Runs at install time: see thunkrt_install_dependencies.
#
# A host may have loaded its own libstdc++, TBB, oneDNN or Abseil, often older ones. So each copy
# gets a private name, or the loader would take the host's for it, and so does each of its symbols,
# or the host's would take their place.

cmake_policy(VERSION 3.25...4.4)
find_program(patchelf patchelf HINTS ${THUNKRT_LIBRARY_FOLDER}/../bin REQUIRED)
include(${CMAKE_CURRENT_LIST_DIR}/BundleLicences.cmake)

function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

function(find_installed_binaries result)
  set(binaries)
  foreach(file IN LISTS CMAKE_INSTALL_MANIFEST_FILES)
    file(READ "$ENV{DESTDIR}${file}" magic LIMIT 4 HEX)
    if(magic STREQUAL "7f454c46" AND NOT IS_SYMLINK "$ENV{DESTDIR}${file}")
      list(APPEND binaries "$ENV{DESTDIR}${file}")
    endif()
  endforeach()
  set(${result} ${binaries} PARENT_SCOPE)
endfunction()

# Writes "old new" for each symbol that the libraries define.
function(write_symbol_map path)
  execute_process(
    COMMAND ${CMAKE_NM} --dynamic --defined-only --format=posix ${ARGN}
    COMMAND awk [[NF > 2 && $2 != "A" { sub(/@.*/, "", $1); if (!seen[$1]++) print $1, "trt." $1 }]]
    OUTPUT_FILE ${path} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

function(bundle_libraries folder)
  find_installed_binaries(binaries)
  # glibc's libraries and the unwinder must be the process's own.
  file(GET_RUNTIME_DEPENDENCIES LIBRARIES ${binaries} RESOLVED_DEPENDENCIES_VAR libraries
       PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|mvec|dl|rt|pthread|resolv|util|gcc_s|thunkrt)\\.so")

  file(MAKE_DIRECTORY ${folder})
  set(copies)
  set(renames)
  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME name)
    string(REGEX REPLACE "^lib(.+)$" "libthunkrt-\\1" private_name ${name})
    file(REAL_PATH ${library} original)
    file(REMOVE ${folder}/${private_name})  # A running host may have it mapped.
    run(${CMAKE_STRIP} --strip-unneeded -o ${folder}/${private_name} ${original})
    list(APPEND copies ${folder}/${private_name})
    list(APPEND renames --replace-needed ${name} ${private_name})
  endforeach()

  set(symbol_map ${folder}/symbols.txt)
  write_symbol_map(${symbol_map} ${copies})
  foreach(file IN LISTS binaries copies)
    cmake_path(GET file PARENT_PATH parent)
    cmake_path(GET file FILENAME name)
    file(RELATIVE_PATH to_folder ${parent} ${folder})
    if(file IN_LIST copies)
      run(${patchelf} --set-soname ${name} ${file})
    endif()
    run(${patchelf} --rename-dynamic-symbols ${symbol_map} ${file})
    run(${patchelf} ${renames} ${file})
    run(${patchelf} --set-rpath "$ORIGIN/${to_folder}:$ORIGIN" ${file})
  endforeach()
  file(REMOVE ${symbol_map})

  cmake_path(GET THUNKRT_LIBRARY_FOLDER PARENT_PATH environment)
  bundle_licences(${environment} "${libraries}" ${folder}/licenses)
  file(GLOB_RECURSE texts ${folder}/licenses/*)
  list(APPEND copies ${texts})

  if(DEFINED ENV{DESTDIR})
    string(REPLACE "$ENV{DESTDIR}" "" copies "${copies}")
  endif()
  set(CMAKE_INSTALL_MANIFEST_FILES ${CMAKE_INSTALL_MANIFEST_FILES} ${copies} PARENT_SCOPE)
endfunction()

get_filename_component(THUNKRT_BUNDLE_FOLDER ${THUNKRT_BUNDLE_FOLDER} ABSOLUTE)
bundle_libraries(${THUNKRT_BUNDLE_FOLDER})
