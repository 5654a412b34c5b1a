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

# Whether `file` needs more of libgcc_s than the oldest systems that we run on have, which is GCC 7's.
function(needs_newer_libgcc result file)
  execute_process(COMMAND ${CMAKE_NM} --dynamic --undefined-only ${file} OUTPUT_VARIABLE symbols
                  COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "@GCC_([89]|[1-9][0-9])\\." version "${symbols}")
  set(${result} ${version} PARENT_SCOPE)
endfunction()

function(make_crypto_stand_in path)
  file(WRITE ${path}.map "OPENSSL_3.0.0 { global: *; };")
  run(${CMAKE_C_COMPILER} -shared -fPIC -s -Wl,--version-script=${path}.map -o ${path}
      ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/without_encryption.c)
  file(REMOVE ${path}.map)
endfunction()

# Gives private names to the symbol versions that our copies of libstdc++ and libgcc_s supply. Tools
# such as auditwheel go by those names, and would take them for demands on the system. Each new name
# has the length and the ELF hash of the old, so nothing else in a file has to change.
function(rename_versions)
  run(${CMAKE_COMMAND} -E env LC_ALL=C sed --in-place --null-data --regexp-extended
      -e "s/^GLIBCXX(_[0-9.]+)$/GLIBDHX\\1/" -e "s/^CXXABI(_[0-9.]+)$/DHXABI\\1/"
      -e "s/^GCC(_([89]|[1-9][0-9])\\.[0-9.]+)$/GD3\\1/" ${ARGN})
endfunction()

function(bundle_libraries folder)
  find_installed_binaries(binaries)
  run(${CMAKE_STRIP} --strip-unneeded ${binaries})
  # glibc's libraries and the unwinder must be the process's own.
  file(GET_RUNTIME_DEPENDENCIES LIBRARIES ${binaries} RESOLVED_DEPENDENCIES_VAR libraries
       PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|mvec|dl|rt|pthread|resolv|util|gcc_s|thunkrt)\\.so")

  cmake_path(GET THUNKRT_LIBRARY_FOLDER PARENT_PATH environment)
  file(MAKE_DIRECTORY ${folder})
  set(copies)
  set(renames)
  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME name)
    string(REGEX REPLACE "^lib(.+)$" "libthunkrt-\\1" private_name ${name})
    file(REAL_PATH ${library} original)
    file(REMOVE ${folder}/${private_name})  # A running host may have it mapped.
    if(name STREQUAL "libcrypto.so.3" AND EXISTS ${environment}/conda-meta)
      make_crypto_stand_in(${folder}/${private_name})
      list(REMOVE_ITEM libraries ${library})
    else()
      run(${CMAKE_STRIP} --strip-unneeded -o ${folder}/${private_name} ${original})
    endif()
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

  # The conversions of f16 are newer. Our copy of libgcc_s keeps its symbols' names and is searched
  # after the system's, so it supplies only what that lacks, and never a second unwinder.
  set(libgcc ${folder}/libthunkrt-gcc_s.so.1)
  file(REMOVE ${libgcc})
  foreach(file IN LISTS binaries copies)
    needs_newer_libgcc(is_needed ${file})
    if(is_needed)
      run(${patchelf} --replace-needed libgcc_s.so.1 libthunkrt-gcc_s.so.1 ${file})
      run(${patchelf} --add-needed libgcc_s.so.1 ${file})
      set(libgcc_original ${THUNKRT_LIBRARY_FOLDER}/libgcc_s.so.1)
    endif()
  endforeach()
  if(libgcc_original)
    run(${CMAKE_STRIP} --strip-unneeded -o ${libgcc} ${libgcc_original})
    run(${patchelf} --set-soname libthunkrt-gcc_s.so.1 ${libgcc})
    run(${patchelf} --remove-rpath ${libgcc})
    list(APPEND libraries ${libgcc_original})
    list(APPEND copies ${libgcc})
  endif()

  rename_versions(${binaries} ${copies})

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
