if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
elseif(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES AND NOT CMAKE_CXX_FLAGS MATCHES "-O")
  # An enclosing project that has made no choice should not get a compiler that is itself unoptimised.
  add_compile_options(-O2)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The linker decides what is exported, whatever an enclosing project prefers for its own code.
if(CMAKE_CXX_VISIBILITY_PRESET)
  set(CMAKE_CXX_VISIBILITY_PRESET default)
endif()
# The hot loops are generated at run time, so -O3 would only slow the build.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

# Without -ffp-contract=off the interpreter and the constant folder could round differently from generated code.
add_compile_options(-ffp-contract=off -fno-semantic-interposition -Wall -Wextra -Wno-missing-field-initializers)
# Unoptimised, fmt 9 sets -Og by a pragma, after which GCC 12 cannot compile the intrinsics that Eigen uses.
add_compile_options("$<$<NOT:$<CONFIG:Release>>:-DFMT_GCC_PRAGMA(text)=>")

find_program(JACANA_CCACHE ccache)
if(JACANA_CCACHE AND PROJECT_IS_TOP_LEVEL AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${JACANA_CCACHE})
endif()

# Most of a small file's time goes to parsing, instantiating and optimising the same standard templates as in
# every other. So each folder of a target is one translation unit, and its private names must all differ.
function(jacana_compile_by_folder target)
  # GCC takes an included source for a header.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${JACANA_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source OUTPUT_VARIABLE folder)
    cmake_path(GET folder PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(REPLACE / _ group ${folder})
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# Adds a static library of the sources under the current folder, which may include only from its own layer and
# those it links: each layer is reached through a folder that holds a link to it alone.
function(jacana_add_layer target)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(${target} STATIC ${sources})
  jacana_compile_by_folder(${target})
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME layer)
  set(root ${PROJECT_BINARY_DIR}/layers/${layer})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${layer} SYMBOLIC)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${root}>)
endfunction()
