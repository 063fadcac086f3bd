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
add_library(jacana_table STATIC ${sources})
target_include_directories(jacana_table PUBLIC ${root})
target_link_libraries(jacana_table PUBLIC jacana_headers fmt::fmt)
jacana_compile_by_folder(jacana_table)

if(JACANA_BUILD_DRIVER)
  add_subdirectory(driver)
endif()

if(JACANA_BUILD_C)
  add_subdirectory(c)
endif()

if(JACANA_BUILD_PYTHON)
  add_subdirectory(python)
endif()
