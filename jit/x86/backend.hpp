#pragma once

#include <memory>
#include <string>

#include "jit/ir/compiled_kernel.hpp"
#include "jit/ir/kernel.hpp"

/// Machine code for AVX-512 and AVX2. No asmjit type leaves this folder.
namespace jacana::x86 {

/// The widest instruction set that this processor and its operating system support.
ir::Isa widest_isa();

/// The interpreter stands in if `isa` is portable, or the system forbids generated code. Safe to call from
/// several threads.
std::unique_ptr<ir::CompiledKernel> compile(const ir::Kernel& kernel, ir::Isa isa);

/// The assembly text of what `compile` generates.
std::string disassemble(const ir::Kernel& kernel, ir::Isa isa);

}  // namespace jacana::x86
