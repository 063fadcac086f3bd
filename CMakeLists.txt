cmake_minimum_required(VERSION 3.25)
project(jacana VERSION 0.1.0 LANGUAGES CXX)

option(JACANA_BUILD_DRIVER "Build the jacana program" ${PROJECT_IS_TOP_LEVEL})
option(JACANA_BUILD_C "Build the C interface, which needs DLPack's header" ${PROJECT_IS_TOP_LEVEL})
option(JACANA_BUILD_PYTHON "Build the Python module, which needs nanobind" OFF)
option(JACANA_WITH_MPI "Build the library for several ranks, if MPI is found" ON)
option(JACANA_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(JACANA_BUILD_BENCHMARKS "Build the microbenchmarks" OFF)
option(JACANA_UNITY_BUILD "Compile the sources of each folder together, which is much faster" ON)
option(JACANA_INSTALL "Build both libraries, and let `cmake --install` install them" ${PROJECT_IS_TOP_LEVEL})

include(GNUInstallDirs)
# For what programs do not name when they link.
set(JACANA_PRIVATE_LIBDIR ${CMAKE_INSTALL_LIBDIR}/jacana)

include(cmake/CompilerOptions.cmake)
include(cmake/CheckDependencies.cmake)
include(cmake/Asmjit.cmake)
find_package(fmt REQUIRED)
if(fmt_VERSION VERSION_GREATER_EQUAL 12)
  # Its core.h declares fmt::format only on request. The older ones' is far lighter than their format.h.
  add_compile_definitions(FMT_DEPRECATED_HEAVY_CORE)
endif()
# Eigen 5 refuses a request for 3.4 or later.
find_package(Eigen3 REQUIRED NO_MODULE)
if(Eigen3_VERSION VERSION_LESS 3.4)
  message(FATAL_ERROR "Jacana needs Eigen 3.4 or later, and found ${Eigen3_VERSION}.")
endif()
find_package(TBB REQUIRED)
# A prefix such as conda's has GNU's iconv.h, which hides the C library's and needs a library of its own.
find_library(ICONV_LIBRARY iconv HINTS ${fmt_DIR}/../..)
set(iconv_library "")
if(ICONV_LIBRARY)
  set(iconv_library ${ICONV_LIBRARY})
endif()

add_subdirectory(jit)
add_subdirectory(kernels)
add_subdirectory(runtime)
include(cmake/Libraries.cmake)

if(JACANA_BUILD_DRIVER OR JACANA_BUILD_C OR JACANA_BUILD_PYTHON)
  add_subdirectory(tools)
endif()

if(JACANA_INSTALL)
  include(cmake/Install.cmake)
endif()

if(JACANA_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(JACANA_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()
