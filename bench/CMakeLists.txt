find_package(benchmark REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(jacana_bench ${sources})
target_include_directories(jacana_bench PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(jacana_bench PRIVATE jacana_runtime benchmark::benchmark_main)
set_target_properties(jacana_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(count_instructions instructions/count.cpp)
target_link_libraries(count_instructions PRIVATE jacana_kernels)
