#pragma once

#include "jit/cpu/x86/instructions.hpp"

/// Arithmetic on 64-bit general registers.
namespace jacana::x86 {

/// add, sub, mul, min or max.
Reg index_binary(Program& program, ir::Op op, Reg a, Reg b);
/// Sets the flags as `a - b` would.
void compare_indices(Program& program, Reg a, Reg b);

inline Reg index_binary(Program& program, ir::Op op, Reg a, std::int64_t b) {
  return index_binary(program, op, a, program.general_constant(b));
}

}  // namespace jacana::x86
