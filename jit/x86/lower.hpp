#pragma once

#include "jit/ir/compiled_kernel.hpp"
#include "jit/ir/kernel.hpp"
#include "jit/x86/program.hpp"

namespace jacana::x86 {

/// Selects the instructions of a kernel. `speculation` is empty, or comes from `find_speculation`.
Program lower(const ir::Kernel& kernel, ir::Isa isa, const std::vector<bool>& speculation);

}  // namespace jacana::x86
