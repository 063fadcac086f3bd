find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(jacana_python NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(jacana_python PRIVATE jacana_table)
target_link_options(jacana_python PRIVATE LINKER:--exclude-libs,ALL)
jacana_precompile_headers(jacana_python <nanobind/nanobind.h>)

# The build tree holds a whole package, for PYTHONPATH=build/python.
set(package ${PROJECT_BINARY_DIR}/python/jacana)
set_target_properties(jacana_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
configure_file(jacana/__init__.py ${package}/__init__.py COPYONLY)
install(TARGETS jacana_python LIBRARY DESTINATION jacana COMPONENT python)
if(TARGET jacana_mpi)
  set_property(TARGET jacana_python APPEND PROPERTY INSTALL_RPATH $ORIGIN)
  install(TARGETS jacana_mpi LIBRARY DESTINATION jacana COMPONENT python)
endif()
