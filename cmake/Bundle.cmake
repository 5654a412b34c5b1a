option(THUNKRT_BUNDLE "Install private copies of the libraries that thunkrt needs" ON)

# Installed files point at the libraries that they were built with, until those are bundled.
get_target_property(thunkrt_dnnl_file DNNL::dnnl LOCATION)
cmake_path(GET thunkrt_dnnl_file PARENT_PATH CMAKE_INSTALL_RPATH)

# thunkrt_install_dependencies(FOLDER COMPONENT...) makes the binaries that earlier install rules
# have installed self-contained, by putting what they need in FOLDER, under the prefix.
function(thunkrt_install_dependencies folder)
  if(NOT THUNKRT_BUNDLE)
    return()
  endif()
  install(CODE "
    if(NOT CMAKE_INSTALL_COMPONENT OR CMAKE_INSTALL_COMPONENT MATCHES \"^($<JOIN:${ARGN},|>)$\")
      set(CMAKE_OBJDUMP [[${CMAKE_OBJDUMP}]])
      set(CMAKE_C_COMPILER [[${CMAKE_C_COMPILER}]])
      set(CMAKE_NM [[${CMAKE_NM}]])
      set(CMAKE_STRIP [[${CMAKE_STRIP}]])
      set(THUNKRT_LIBRARY_FOLDER [[${CMAKE_INSTALL_RPATH}]])
      set(THUNKRT_BUNDLE_FOLDER \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${folder}\")
      include([[${CMAKE_CURRENT_FUNCTION_LIST_DIR}/BundleLibraries.cmake]])
    endif()" ALL_COMPONENTS)
endfunction()
