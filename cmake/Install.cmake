# What `cmake --install` installs: headers, libraries, the program, a CMake package and files for pkg-config.
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/jacana)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)

# Writes <name>.pc, which holds wherever the prefix is moved.
function(jacana_install_pc name description libraries)
  file(RELATIVE_PATH to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
  file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
  string(REGEX REPLACE "/$" "" to_prefix ${to_prefix})
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/jacana.pc.in ${PROJECT_BINARY_DIR}/lib/${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/lib/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

list(TRANSFORM public_folders APPEND /jacana OUTPUT_VARIABLE header_folders)
install(DIRECTORY ${header_folders} TYPE INCLUDE)
install(TARGETS jacana_shared EXPORT jacana-shared INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
jacana_install_pc(jacana "the shared library" "-L\${libdir} -ljacana")

install(TARGETS jacana_static jacana_asmjit EXPORT jacana-static INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
set(static_flags "\${libdir}/libjacana.a")
foreach(archive IN LISTS asmjit_archives)
  cmake_path(GET archive FILENAME name)
  install(FILES ${archive} DESTINATION ${JACANA_PRIVATE_LIBDIR})
  target_link_libraries(jacana_asmjit INTERFACE
    $<INSTALL_INTERFACE:$<INSTALL_PREFIX>/${JACANA_PRIVATE_LIBDIR}/${name}>)
  string(APPEND static_flags " \${libdir}/jacana/${name} -Wl,--exclude-libs,${name}")
endforeach()
if(NOT asmjit_archives)
  string(APPEND static_flags " ${ASMJIT_LIBRARY}")
endif()
if(iconv_library)
  string(APPEND static_flags " ${iconv_library}")
endif()
jacana_install_pc(jacana-static "the static library"
  "${static_flags} -Wl,-rpath,\${libdir}/jacana -lfmt -ltbb -ldl -pthread")

if(TARGET jacana_c)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/tools/c/include/jacana TYPE INCLUDE)
  install(TARGETS jacana_c EXPORT jacana-shared INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  jacana_install_pc(jacana-c "the C interface" "-L\${libdir} -ljacana_c")
endif()

if(TARGET jacana_mpi)
  install(TARGETS jacana_mpi LIBRARY DESTINATION ${JACANA_PRIVATE_LIBDIR})
endif()

if(TARGET jacana_driver)
  file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_property(TARGET jacana_driver APPEND PROPERTY INSTALL_RPATH $ORIGIN/${to_libraries}/jacana)
  install(TARGETS jacana_driver COMPONENT driver)
  if(TARGET jacana_mpi)
    install(TARGETS jacana_mpi LIBRARY DESTINATION ${JACANA_PRIVATE_LIBDIR} COMPONENT driver EXCLUDE_FROM_ALL)
  endif()
endif()

install(EXPORT jacana-shared NAMESPACE jacana:: DESTINATION ${package_folder})
install(EXPORT jacana-static NAMESPACE jacana:: DESTINATION ${package_folder})
write_basic_package_version_file(${PROJECT_BINARY_DIR}/lib/jacana-config-version.cmake
  COMPATIBILITY SameMinorVersion)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/jacana-config.cmake ${PROJECT_BINARY_DIR}/lib/jacana-config-version.cmake
  DESTINATION ${package_folder})
