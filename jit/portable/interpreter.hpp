#pragma once

#include <memory>

#include "jit/ir/compiled_kernel.hpp"
#include "jit/ir/kernel.hpp"

namespace jacana::portable {

/// Runs the kernel IR in plain C++: the oracle for the code generators, and the path for other processors.
std::unique_ptr<ir::CompiledKernel> interpret(ir::Kernel kernel);

}  // namespace jacana::portable
