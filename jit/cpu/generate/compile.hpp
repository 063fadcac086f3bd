#pragma once

#include <memory>
#include <string>

#include "jit/base/isa.hpp"
#include "jit/cpu/code/compiled_kernel.hpp"
#include "jit/kernel/kernel.hpp"

/// Machine code for any instruction set. No asmjit type goes further than this folder.
namespace jacana::native {

/// The interpreter stands in if `isa` is portable, or the system forbids generated code. Safe to call from
/// several threads.
std::unique_ptr<ir::CompiledKernel> compile(const ir::Kernel& kernel, ir::Isa isa);

/// The assembly text of what `compile` generates.
std::string disassemble(const ir::Kernel& kernel, ir::Isa isa);

}  // namespace jacana::native
