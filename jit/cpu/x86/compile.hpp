#pragma once

#include <memory>
#include <string>

#include "jit/base/isa.hpp"
#include "jit/cpu/code/compiled_kernel.hpp"
#include "jit/kernel/kernel.hpp"

/// Machine code for AVX-512 and AVX2. No asmjit type leaves this folder.
namespace jacana::x86 {

/// The interpreter stands in if `isa` is portable, or the system forbids generated code. Safe to call from
/// several threads.
std::unique_ptr<ir::CompiledKernel> compile(const ir::Kernel& kernel, ir::Isa isa);

/// The assembly text of what `compile` generates.
std::string disassemble(const ir::Kernel& kernel, ir::Isa isa);

}  // namespace jacana::x86
