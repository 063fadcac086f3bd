#include "jit/cpu/x86/index_ops.hpp"

namespace jacana::x86 {
namespace {

std::optional<std::int32_t> small_constant(const Program& program, Reg reg) {
  const auto bits = program.constant_bits(reg);
  if (!bits || !fits_immediate(static_cast<std::int64_t>(*bits))) return std::nullopt;
  return static_cast<std::int32_t>(*bits);
}

}  // namespace

void compare_indices(Program& program, Reg a, Reg b) {
  if (const auto known = small_constant(program, b)) {
    program.effect({.id = kIdCmp, .a = a, .immediate = *known});
  } else {
    program.effect({.id = kIdCmp, .a = a, .b = b, .traits = folds});
  }
}

Reg index_binary(Program& program, ir::Op op, Reg a, Reg b) {
  const auto known = small_constant(program, b);
  const auto offset = [&](std::int32_t by) {
    return program.general({.id = kIdLea, .address = {.base = a, .displacement = by}});
  };
  const auto in_place = [&](Id id, std::uint8_t traits) {
    return program.general({.id = id, .a = b, .tied = a, .traits = traits});
  };
  switch (op) {
    case ir::Op::add: return known ? offset(*known) : in_place(kIdAdd, folds | commutes);
    case ir::Op::sub: return known ? offset(-*known) : in_place(kIdSub, folds);
    case ir::Op::mul:
      if (!known) return in_place(kIdImul, folds | commutes);
      return program.general({.id = kIdImul, .a = a, .immediate = *known, .traits = folds});
    default: compare_indices(program, a, b); return in_place(op == ir::Op::min ? kIdCmovg : kIdCmovl, folds);
  }
}

}  // namespace jacana::x86
