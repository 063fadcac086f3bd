find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(jacana_python NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(jacana_python PRIVATE jacana_table jacana_static)
target_link_options(jacana_python PRIVATE LINKER:--exclude-libs,ALL)
jacana_compile_by_folder(jacana_python)

# The build tree holds a whole package, for PYTHONPATH=build/python.
set(package ${PROJECT_BINARY_DIR}/python/jacana)
set_target_properties(jacana_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/jacana jacana/*.py)
foreach(name IN LISTS modules ITEMS py.typed)
  configure_file(jacana/${name} ${package}/${name} COPYONLY)
endforeach()
set(stub_writer ${CMAKE_CURRENT_SOURCE_DIR}/stubs/write.py)
file(GLOB stub_sources stubs/*.*)
set_property(TARGET jacana_python APPEND PROPERTY LINK_DEPENDS ${stub_sources})
set(python ${CMAKE_COMMAND} -E env --modify PYTHONPATH=path_list_prepend:${PROJECT_BINARY_DIR}/python
  ${Python_EXECUTABLE} -B)
add_custom_command(TARGET jacana_python POST_BUILD VERBATIM COMMAND ${python} ${stub_writer} ${package})
if(JACANA_BUILD_TESTS AND PROJECT_IS_TOP_LEVEL)
  # A developer's build keeps the page of the reference current.
  set(page_writer ${PROJECT_SOURCE_DIR}/tools/dev/reference.py)
  set_property(TARGET jacana_python APPEND PROPERTY LINK_DEPENDS ${page_writer})
  add_custom_command(TARGET jacana_python POST_BUILD VERBATIM
    COMMAND ${python} ${page_writer} ${PROJECT_SOURCE_DIR}/docs/reference.md)
endif()

# What a wheel holds. Each program there finds the MPI library beside itself.
set(in_wheel DESTINATION jacana COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY ${package}/ ${in_wheel} FILES_MATCHING PATTERN *.pyi PATTERN __pycache__ EXCLUDE)
foreach(target IN ITEMS jacana_python jacana_driver jacana_mpi)
  if(TARGET ${target})
    set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH $ORIGIN)
    # CMake would otherwise leave room for it with empty entries, which stand for the current folder.
    set_target_properties(${target} PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS ${target} ${in_wheel})
  endif()
endforeach()
