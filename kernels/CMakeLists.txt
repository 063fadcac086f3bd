jacana_add_layer(jacana_kernels)
target_link_libraries(jacana_kernels PUBLIC jacana_jit PRIVATE Eigen3::Eigen)

# Butterflies gain nothing from the checks that recover an infinity from a complex product.
set_source_files_properties(routines/fft/fourier.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fcx-limited-range>)
