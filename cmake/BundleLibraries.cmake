# Installs the shared libraries that `program` needs, but for those that every Linux has.
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${program} RESOLVED_DEPENDENCIES_VAR libraries
     PRE_EXCLUDE_REGEXES "^ld" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+|z)\\.so")
foreach(library IN LISTS libraries)
  # A wheel cannot hold links.
  cmake_path(GET library FILENAME name)
  file(REAL_PATH ${library} real)
  file(INSTALL ${real} DESTINATION ${CMAKE_INSTALL_PREFIX}/lib/ingot/bundled TYPE PROGRAM RENAME ${name})
endforeach()
