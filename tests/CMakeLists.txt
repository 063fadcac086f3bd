find_package(Catch2 REQUIRED)

# Optimising the tests' own code takes longer than it saves.
add_compile_options(-O0)

add_library(jacana_test_main STATIC support/main.cpp)
target_include_directories(jacana_test_main PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(jacana_test_main PUBLIC Catch2::Catch2)

# What the tests of the runtime share with those of the GPU.
file(GLOB runtime_support CONFIGURE_DEPENDS runtime/support.cpp random/*.cpp random/steps/*.cpp)
list(FILTER runtime_support EXCLUDE REGEX "/search\\.cpp$")
add_library(jacana_test_support STATIC ${runtime_support})
target_link_libraries(jacana_test_support PUBLIC jacana_test_main jacana_runtime)
jacana_precompile_headers(jacana_test_support <random>)

add_executable(search_programs random/search.cpp)
target_link_libraries(search_programs PRIVATE jacana_test_support)

# One program for each folder of tests.
function(jacana_add_tests folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(REMOVE_ITEM sources ${runtime_support})
  add_executable(test_${folder} ${sources})
  target_link_libraries(test_${folder} PRIVATE jacana_test_main ${ARGN})
  jacana_precompile_headers(test_${folder} <random> support/catch.hpp)
  add_test(NAME ${folder} COMMAND test_${folder})
endfunction()

jacana_add_tests(jit jacana_jit)
jacana_add_tests(kernels jacana_kernels)
jacana_add_tests(runtime jacana_test_support)
jacana_add_tests(faults jacana_runtime)
jacana_add_tests(threads jacana_runtime)
jacana_add_tests(distribute jacana::jacana)
jacana_add_tests(embed jacana::shared TBB::tbb $<TARGET_NAME_IF_EXISTS:jacana_c>)
add_test(NAME embed_alone COMMAND test_embed [alone])
if(NOT JACANA_BUILD_C)
  set_source_files_properties(embed/c_interface_test.cpp PROPERTIES HEADER_FILE_ONLY ON)
endif()

add_subdirectory(gpu)
if(JACANA_BUILD_DRIVER)
  add_subdirectory(fuzz)
endif()
include(examples.cmake)
