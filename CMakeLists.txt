cmake_minimum_required(VERSION 3.25)
project(jacana VERSION 0.1.0 LANGUAGES CXX)

option(JACANA_BUILD_DRIVER "Build the jacana program" ${PROJECT_IS_TOP_LEVEL})
option(JACANA_BUILD_PYTHON "Build the Python module, which needs nanobind" OFF)
option(JACANA_WITH_MPI "Build the library for several ranks, if MPI is found" ON)
option(JACANA_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(JACANA_BUILD_BENCHMARKS "Build the microbenchmarks" OFF)

include(cmake/CompilerOptions.cmake)
include(cmake/Asmjit.cmake)
find_package(fmt REQUIRED)
find_package(TBB REQUIRED)

add_subdirectory(jit)
add_subdirectory(kernels)
add_subdirectory(runtime)

if(JACANA_BUILD_DRIVER OR JACANA_BUILD_PYTHON)
  add_subdirectory(tools)
endif()

if(JACANA_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(JACANA_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()
