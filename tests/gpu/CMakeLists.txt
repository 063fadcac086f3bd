option(JACANA_REQUIRE_CUDA "Fail without the CUDA toolkit, instead of skipping the GPU tests" OFF)

find_package(CUDAToolkit QUIET)
if(NOT CUDAToolkit_FOUND OR NOT TARGET CUDA::nvrtc)
  if(JACANA_REQUIRE_CUDA)
    message(FATAL_ERROR "JACANA_REQUIRE_CUDA is on, but there is no CUDA toolkit with NVRTC. Set CUDAToolkit_ROOT.")
  endif()
  message(STATUS "No CUDA toolkit: the stand-in GPU and its tests are skipped")
  return()
endif()

include(CheckCXXSourceRuns)
check_cxx_source_runs("int main() { return !(__builtin_cpu_supports(\"avx2\") && __builtin_cpu_supports(\"fma\")); }"
  JACANA_HOST_HAS_AVX2)

# Builds build/test-gpu/lib<name>.so.<version> from the further arguments.
function(jacana_add_stand_in name version)
  set(target jacana_test_${name})
  add_library(${target} SHARED ${ARGN})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.${version}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-gpu)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR})
  target_include_directories(${target} SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
  target_compile_options(${target} PRIVATE -O2 -fopenmp-simd -fwrapv -fno-strict-aliasing -fno-math-errno
    -fno-trapping-math "$<$<BOOL:${JACANA_HOST_HAS_AVX2}>:-mavx2;-mfma;-mbmi>")
  target_link_libraries(${target} PRIVATE fmt::fmt)
  target_link_options(${target} PRIVATE LINKER:-z,nodelete)
endfunction()

file(GLOB_RECURSE driver_sources CONFIGURE_DEPENDS stand_in/*.cpp)
list(FILTER driver_sources EXCLUDE REGEX "/cublas\\.cpp$")
jacana_add_stand_in(cuda 1 ${driver_sources})
jacana_compile_by_folder(jacana_test_cuda)
jacana_add_stand_in(cublas 13 stand_in/cublas.cpp)
target_link_libraries(jacana_test_cublas PRIVATE jacana_test_cuda)
add_custom_target(jacana_test_gpu DEPENDS jacana_test_cuda jacana_test_cublas)

file(GLOB test_sources CONFIGURE_DEPENDS stand_in_tests/*.cpp)
add_executable(test_gpu_stand_in_tests ${test_sources})
# NVRTC by its file: the target CUDA::nvrtc brings the toolkit's empty libcuda with it.
target_link_libraries(test_gpu_stand_in_tests PRIVATE jacana_test_main jacana_test_cuda jacana_test_cublas
  ${CUDA_nvrtc_LIBRARY} fmt::fmt)
target_compile_options(test_gpu_stand_in_tests PRIVATE -fwrapv)
jacana_compile_by_folder(test_gpu_stand_in_tests)
add_test(NAME gpu/stand_in_tests COMMAND test_gpu_stand_in_tests)
# This one needs a process in which nothing has called cuInit.
add_test(NAME gpu/stand_in_tests/start COMMAND test_gpu_stand_in_tests [start])
# The real cuBLAS may be on the caller's path.
set_tests_properties(gpu/stand_in_tests gpu/stand_in_tests/start PROPERTIES
  ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:${PROJECT_BINARY_DIR}/test-gpu)

# The product's own tests. They use whichever driver the loader finds, so tools/gpu-check runs them too.
file(GLOB product_tests CONFIGURE_DEPENDS *_test.cpp)
add_executable(test_gpu ${product_tests})
target_link_libraries(test_gpu PRIVATE jacana_test_support)
target_include_directories(test_gpu SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
jacana_compile_by_folder(test_gpu)
add_dependencies(test_gpu jacana_test_gpu)
add_test(NAME gpu COMMAND test_gpu [gpu])
add_test(NAME gpu/nvrtc COMMAND test_gpu [nvrtc])
set_tests_properties(gpu gpu/nvrtc PROPERTIES ENVIRONMENT_MODIFICATION
  "LD_LIBRARY_PATH=path_list_prepend:${PROJECT_BINARY_DIR}/test-gpu;JACANA_CACHE_DIR=set:${PROJECT_BINARY_DIR}/kernel-cache")
