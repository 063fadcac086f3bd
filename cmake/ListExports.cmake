# Writes to OUTPUT a linker script that exports those symbols of ARCHIVES which the headers under FOLDERS could
# declare: each part of each name of ours in the symbol's signature must be a namespace, type or function there.
cmake_minimum_required(VERSION 3.25)

list(TRANSFORM FOLDERS APPEND /*.hpp)
file(GLOB_RECURSE headers ${FOLDERS})
foreach(header IN LISTS headers)
  file(READ ${header} text)
  string(REGEX REPLACE "//[^\n]*" "" text "${text}")
  string(REGEX MATCHALL "namespace [a-z0-9_:]+|operator|[A-Z][A-Za-z0-9]*|[a-z][a-z0-9_]*\\(" names "${text}")
  string(REGEX MATCHALL "[A-Za-z0-9_]+" words "${names}")
  foreach(word IN LISTS words)
    set(public_${word} ON)
  endforeach()
endforeach()

function(read_symbols lines)
  execute_process(COMMAND ${NM} --defined-only --extern-only --no-sort ${ARGN} ${ARCHIVES}
    OUTPUT_VARIABLE text ERROR_QUIET COMMAND_ERROR_IS_FATAL ANY)
  # Every program has its own copy of inline functions, but types and vtables must be one.
  string(REGEX MATCHALL " ([TDBR] [^\n]*|V (_ZT[IV]|(typeinfo|vtable) for )[^\n]*)" text "${text}")
  set(${lines} "${text}" PARENT_SCOPE)
endfunction()
read_symbols(mangled_lines)
read_symbols(readable_lines --demangle)

set(script "{\n  global:\n")
foreach(mangled readable IN ZIP_LISTS mangled_lines readable_lines)
  # The headers give the classes of `detail` a name only.
  if(NOT mangled MATCHES "^ . _Z(T[IV])?N[KRO]*6jacana" OR readable MATCHES "^[^(]*::detail::[A-Z]")
    continue()
  endif()
  string(REGEX REPLACE "^ . (.*)" "    \\1;\n" line "${mangled}")
  string(REGEX MATCHALL "jacana(::[A-Za-z0-9_]+)+" names "${readable}")
  string(REPLACE "::" ";" words "${names}")
  foreach(word IN LISTS words)
    if(NOT public_${word})
      set(line "")
    endif()
  endforeach()
  string(APPEND script "${line}")
endforeach()
file(WRITE ${OUTPUT} "${script}  local: *;\n};\n")
