# Defines jacana_asmjit, which may be linked into a shared library, and asmjit_archives: the files that it links,
# which are installed beside the static library.
find_path(ASMJIT_INCLUDE_DIR asmjit/x86.h REQUIRED)
find_library(ASMJIT_LIBRARY asmjit REQUIRED)
find_package(Threads REQUIRED)

add_library(jacana_asmjit INTERFACE)
target_include_directories(jacana_asmjit SYSTEM INTERFACE $<BUILD_INTERFACE:${ASMJIT_INCLUDE_DIR}>)

if(NOT ASMJIT_LIBRARY MATCHES "\\.a$")
  target_link_libraries(jacana_asmjit INTERFACE ${ASMJIT_LIBRARY})
  return()
endif()

target_compile_definitions(jacana_asmjit INTERFACE $<BUILD_INTERFACE:ASMJIT_STATIC>)
# The archive's code assumes that its own symbols cannot be interposed, so they must not be exported.
cmake_path(GET ASMJIT_LIBRARY FILENAME asmjit_archive_name)
set(asmjit_hide "LINKER:--exclude-libs,${asmjit_archive_name}")
target_link_options(jacana_asmjit INTERFACE ${asmjit_hide})

include(CheckCXXSourceCompiles)
block()
  set(CMAKE_REQUIRED_INCLUDES ${ASMJIT_INCLUDE_DIR})
  set(CMAKE_REQUIRED_DEFINITIONS -DASMJIT_STATIC)
  set(CMAKE_REQUIRED_FLAGS -fPIC)
  set(CMAKE_REQUIRED_LIBRARIES -Wl,--whole-archive ${ASMJIT_LIBRARY} -Wl,--no-whole-archive)
  set(CMAKE_REQUIRED_LINK_OPTIONS -shared LINKER:-z,text ${asmjit_hide})
  set(CMAKE_POSITION_INDEPENDENT_CODE OFF)
  check_cxx_source_compiles("int main() { return 0; }" ASMJIT_LINKS_INTO_SHARED_LIBRARY)
endblock()

if(ASMJIT_LINKS_INTO_SHARED_LIBRARY)
  set(asmjit_archives ${ASMJIT_LIBRARY})
  target_link_libraries(jacana_asmjit INTERFACE $<BUILD_INTERFACE:${ASMJIT_LIBRARY}> Threads::Threads)
  return()
endif()

# Debian's archive was compiled for executables: it reaches `stderr` in a way that a shared library cannot.
# So we link a copy that refers to a hidden variable of our own instead.
set(asmjit_folder ${PROJECT_BINARY_DIR}/asmjit)
set(asmjit_copy ${asmjit_folder}/${asmjit_archive_name})
if(NOT EXISTS ${asmjit_copy} OR ${ASMJIT_LIBRARY} IS_NEWER_THAN ${asmjit_copy})
  file(MAKE_DIRECTORY ${asmjit_folder})
  execute_process(COMMAND ${CMAKE_OBJCOPY} --redefine-sym stderr=jacana_stderr ${ASMJIT_LIBRARY} ${asmjit_copy}
                  COMMAND_ERROR_IS_FATAL ANY)
endif()
file(CONFIGURE OUTPUT ${asmjit_folder}/stderr.cpp CONTENT [[
#include <cstdio>
extern "C" {
__attribute__((visibility("hidden"))) std::FILE* jacana_stderr = stderr;
}
]])
add_library(jacana_asmjit_stderr STATIC ${asmjit_folder}/stderr.cpp)
set_target_properties(jacana_asmjit_stderr PROPERTIES ARCHIVE_OUTPUT_DIRECTORY $<1:${asmjit_folder}>)
set(asmjit_archives ${asmjit_copy} ${asmjit_folder}/libjacana_asmjit_stderr.a)
target_link_libraries(jacana_asmjit INTERFACE "$<BUILD_INTERFACE:${asmjit_copy};jacana_asmjit_stderr>"
  Threads::Threads)
