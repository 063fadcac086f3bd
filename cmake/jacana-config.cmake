# Read by find_package(jacana). Only the component `static` needs other packages.
include(${CMAKE_CURRENT_LIST_DIR}/jacana-shared.cmake)
if(NOT TARGET jacana::jacana)
  add_library(jacana::jacana INTERFACE IMPORTED)
  target_link_libraries(jacana::jacana INTERFACE jacana::shared)
endif()

if("static" IN_LIST jacana_FIND_COMPONENTS)
  include(CMakeFindDependencyMacro)
  find_dependency(fmt)
  find_dependency(TBB)
  find_dependency(Threads)
  include(${CMAKE_CURRENT_LIST_DIR}/jacana-static.cmake)
endif()

foreach(jacana_component IN LISTS jacana_FIND_COMPONENTS)
  if(jacana_FIND_REQUIRED_${jacana_component} AND NOT TARGET jacana::${jacana_component})
    set(jacana_FOUND FALSE)
    set(jacana_NOT_FOUND_MESSAGE "The component '${jacana_component}' is not installed. There are shared and "
                                 "static, and c if Jacana was built with JACANA_BUILD_C.")
    string(JOIN "" jacana_NOT_FOUND_MESSAGE ${jacana_NOT_FOUND_MESSAGE})
  endif()
endforeach()
