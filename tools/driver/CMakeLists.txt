find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_path(EDITLINE_INCLUDE_DIR editline/readline.h REQUIRED)
find_library(EDITLINE_LIBRARY edit REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(jacana_driver ${sources})
set_target_properties(jacana_driver PROPERTIES OUTPUT_NAME jacana RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(jacana_driver SYSTEM PRIVATE ${EDITLINE_INCLUDE_DIR})
target_link_libraries(jacana_driver PRIVATE
  jacana_table jacana_static CLI11::CLI11 nlohmann_json::nlohmann_json ${EDITLINE_LIBRARY})
jacana_precompile_headers(jacana_driver)
# These run once, and instantiate a large library each.
set_source_files_properties(command_line.cpp fit/report.cpp PROPERTIES
  COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
