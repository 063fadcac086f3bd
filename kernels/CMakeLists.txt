find_package(Eigen3 3.4 REQUIRED NO_MODULE)

jacana_add_layer(jacana_kernels)
target_link_libraries(jacana_kernels PUBLIC jacana_jit PRIVATE Eigen3::Eigen)
