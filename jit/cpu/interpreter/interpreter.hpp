#pragma once

#include <memory>

#include "jit/cpu/code/compiled_kernel.hpp"
#include "jit/kernel/kernel.hpp"

namespace jacana::portable {

/// Runs the kernel IR in plain C++: the oracle for the code generators, and the path for other processors.
std::unique_ptr<ir::CompiledKernel> interpret(ir::Kernel kernel);

}  // namespace jacana::portable
