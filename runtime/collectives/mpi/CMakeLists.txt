# It is loaded with dlopen, and needs nothing of the core but two headers.
add_library(jacana_mpi MODULE library.cpp)
target_include_directories(jacana_mpi PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/jit/include)
target_link_libraries(jacana_mpi PRIVATE MPI::MPI_CXX)
set_target_properties(jacana_mpi PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

# Programs in the build tree find it by their run path, and installed ones beside themselves.
add_dependencies(jacana_runtime jacana_mpi)
target_link_directories(jacana_runtime INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}>)
