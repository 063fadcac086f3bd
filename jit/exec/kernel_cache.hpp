#pragma once

#include <memory>

#include "jit/ir/compiled_kernel.hpp"
#include "jit/ir/kernel.hpp"

namespace jacana::exec {

/// Compiles a kernel, unless an equal one has been compiled lately.
std::shared_ptr<const ir::CompiledKernel> compiled(const ir::Kernel& kernel, ir::Isa isa);

}  // namespace jacana::exec
