find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_path(EDITLINE_INCLUDE_DIR editline/readline.h REQUIRED)
find_library(EDITLINE_LIBRARY edit REQUIRED)

# All but the command line and the prompt, which the fuzzer has no use for.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS language/*.cpp fit/*.cpp plot/*.cpp text/*.cpp)
add_library(jacana_language STATIC ${sources})
target_link_libraries(jacana_language PUBLIC jacana_table jacana_static PRIVATE nlohmann_json::nlohmann_json)
jacana_compile_by_folder(jacana_language)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(jacana_driver ${sources})
set_target_properties(jacana_driver PROPERTIES OUTPUT_NAME jacana RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(jacana_driver SYSTEM PRIVATE ${EDITLINE_INCLUDE_DIR})
target_link_libraries(jacana_driver PRIVATE jacana_language CLI11::CLI11 ${EDITLINE_LIBRARY})
jacana_compile_by_folder(jacana_driver)
# These run once, and instantiate a large library each.
set_source_files_properties(command_line.cpp fit/report.cpp PROPERTIES
  COMPILE_OPTIONS -O0)
