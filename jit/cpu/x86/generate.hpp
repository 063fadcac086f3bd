#pragma once

#include "jit/base/isa.hpp"
#include "jit/cpu/native/machine_code.hpp"
#include "jit/cpu/native/tiles.hpp"
#include "jit/kernel/speculation.hpp"

/// Code for AVX-512 or AVX2, on any host.
namespace jacana::x86 {

native::Program lower(const ir::Kernel& kernel, ir::Isa isa, const ir::Bets& bets);
native::Assembly assemble(const native::Program& program, asmjit::StringLogger* logger);
std::unique_ptr<native::CodeBuffer> assemble_tile(const native::TileShape& shape);

}  // namespace jacana::x86
