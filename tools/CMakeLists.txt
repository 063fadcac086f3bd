# Tools include one another as "tools/...", through a folder that holds a link to this one alone, and so
# cannot reach the library's private headers.
set(root ${PROJECT_BINARY_DIR}/layers/tools)
file(MAKE_DIRECTORY ${root})
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/tools SYMBOLIC)

# The tools only pass arguments on, so more optimisation would cost build time and gain nothing.
add_compile_options($<$<CONFIG:Release>:-O1>)
# GCC suspects every empty std::optional.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS table/*.cpp)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/runtime/include/*.hpp)
set(entry_writer ${CMAKE_CURRENT_SOURCE_DIR}/table/WriteEntries.cmake)
set(declared ${CMAKE_CURRENT_BINARY_DIR}/declared_functions.cpp)
add_custom_command(OUTPUT ${declared} DEPENDS ${headers} ${entry_writer} VERBATIM
  COMMAND ${CMAKE_COMMAND} "-DHEADERS=${headers}" -DOUTPUT=${declared} -P ${entry_writer})

add_library(jacana_table STATIC ${sources} ${declared})
target_include_directories(jacana_table PUBLIC ${root})
target_link_libraries(jacana_table PUBLIC jacana_headers fmt::fmt)
jacana_compile_by_folder(jacana_table)
set_source_files_properties(${declared} PROPERTIES UNITY_GROUP tools_table_functions)

if(JACANA_BUILD_DRIVER)
  add_subdirectory(driver)
endif()

if(JACANA_BUILD_C)
  add_subdirectory(c)
endif()

if(JACANA_BUILD_PYTHON)
  add_subdirectory(python)
endif()
