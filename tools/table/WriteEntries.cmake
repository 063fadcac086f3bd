# Writes to OUTPUT the table's entries for the functions that the public HEADERS offer to the front ends.
# Such a function has a comment above its declaration, or after it, that opens with its signature in Python:
#
#   /// `linalg.trace(x, /, *, offset=0, dtype=None)`: The sum of a diagonal of each matrix.
#   Tensor trace(const Tensor& x, const TraceOptions& options = {});
#
# The prefix is also its namespace in C++. entry.hpp says how the parameters are matched.
cmake_minimum_required(VERSION 3.25)

set(includes "")
set(entries "")
foreach(header IN LISTS HEADERS)
  # The text stays in quotes throughout: as a list, it would be split at its semicolons.
  file(READ ${header} text)
  # Each comment becomes one line above its declaration.
  string(REGEX REPLACE "\n([^\n/]+) ///< ([^\n]+)" "\n/// \\2\n\\1" text "${text}")
  string(REGEX REPLACE "\n/// (`[a-z0-9_.]+\\([^`]*`:)" "\n@\\1" text "${text}")
  # Otherwise a slip would leave the function out, and nothing would say so.
  if(text MATCHES "\n(\n|[^/@\n][^\n]*\n)/// (`[a-z0-9_.]+\\([^`]*`)")
    message(FATAL_ERROR "${header}: put a colon after the signature ${CMAKE_MATCH_2}, or open the comment otherwise.")
  endif()
  string(REPLACE "\n///" "" text "${text}")
  set(found "")
  while(text MATCHES "\n@`(([a-z_.]+\\.)?[a-z0-9_]+\\([^`]*)`: ([^\n]+)\n([^(;\n]*)")
    set(signature "${CMAKE_MATCH_1}")
    set(description "${CMAKE_MATCH_3}")
    set(declaration "${CMAKE_MATCH_4}")
    string(REPLACE "." "::" space "${CMAKE_MATCH_2}")
    string(REPLACE "\n@`${signature}`" "" text "${text}")
    if(NOT declaration MATCHES "^[^ ].*[ :]([a-z][a-z0-9_]*)$")
      message(FATAL_ERROR "${header}: no function is declared under the comment on ${signature}.")
    endif()
    string(APPEND found
      "      {\"${signature}\", jacana::${space}${CMAKE_MATCH_1}, R\"doc(${description})doc\"},\n")
  endwhile()
  if(NOT found STREQUAL "")
    string(REGEX REPLACE ".*/include/" "" name ${header})
    string(APPEND includes "#include \"${name}\"\n")
    string(APPEND entries "${found}")
  endif()
endforeach()

# Unlike WRITE, this leaves a file alone that would not change.
file(CONFIGURE OUTPUT ${OUTPUT} @ONLY CONTENT [[
// Written by tools/table/WriteEntries.cmake.
@includes@#include "tools/table/entry.hpp"

namespace jacana::tools {

Entries declared_functions() {
  return {
@entries@  };
}

}  // namespace jacana::tools
]])
