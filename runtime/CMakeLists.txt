find_package(FastFloat REQUIRED)
find_package(nlohmann_json REQUIRED)
# Only the headers: these libraries are loaded when a .npz or .xlsx file needs them.
find_path(LIBZIP_INCLUDE_DIR zip.h REQUIRED)
find_path(EXPAT_INCLUDE_DIR expat.h REQUIRED)

jacana_add_layer(jacana_runtime)
target_include_directories(jacana_runtime PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(jacana_runtime PUBLIC jacana_kernels PRIVATE Eigen3::Eigen FastFloat::fast_float
  nlohmann_json::nlohmann_json ${iconv_library})
target_include_directories(jacana_runtime SYSTEM PRIVATE ${LIBZIP_INCLUDE_DIR} ${EXPAT_INCLUDE_DIR})
target_compile_definitions(jacana_runtime PRIVATE JACANA_VERSION="${PROJECT_VERSION}")

set_source_files_properties(collectives/mpi/library.cpp PROPERTIES HEADER_FILE_ONLY ON)
if(JACANA_WITH_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI COMPONENTS CXX)
  if(MPI_CXX_FOUND)
    add_subdirectory(collectives/mpi)
  endif()
endif()
