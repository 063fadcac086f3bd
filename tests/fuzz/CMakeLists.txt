file(GLOB targets CONFIGURE_DEPENDS targets/*.cpp)
add_library(jacana_fuzz_targets OBJECT confinement.cpp mutator.cpp target.cpp ${targets})
target_include_directories(jacana_fuzz_targets PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(jacana_fuzz_targets PUBLIC jacana_language)
# These calls go through confinement.cpp. The last is operator new.
target_link_options(jacana_fuzz_targets INTERFACE LINKER:--wrap=open,--wrap=fopen,--wrap=mmap,--wrap=_Znwm)
jacana_compile_by_folder(jacana_fuzz_targets)

add_executable(test_fuzz replay_test.cpp)
target_link_libraries(test_fuzz PRIVATE jacana_fuzz_targets jacana_test_main)
add_test(NAME fuzz COMMAND test_fuzz)

if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  add_executable(fuzz_parsers libfuzzer.cpp)
  target_link_libraries(fuzz_parsers PRIVATE jacana_fuzz_targets)
  target_link_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)
endif()
