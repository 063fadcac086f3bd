#pragma once

#include "jit/source/mapping.hpp"

namespace jacana::cuda {

inline constexpr const char* entry_name = "jacana_kernel";

/// The kernel in CUDA C++ that needs no header. None of a user's text goes into it.
std::string source_of(const ir::Kernel& kernel, const Mapping& mapping);

}  // namespace jacana::cuda
