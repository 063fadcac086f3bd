#include <bit>

#include "jit/cpu/arm64/generate.hpp"
#include "jit/cpu/arm64/memory_access.hpp"
#include "jit/cpu/native/lowering.hpp"

namespace jacana::arm64 {
namespace {

/// If it fits the 12 bits of an addition.
std::optional<std::int32_t> small_constant(const Program& program, Reg reg) {
  const auto bits = program.constant_bits(reg);
  if (!bits || *bits + 4095 > 2 * 4095ULL) return std::nullopt;
  return static_cast<std::int32_t>(*bits);
}

struct Target {
  using Ops = VectorOps;
  using MemoryAccess = arm64::MemoryAccess;

  static constexpr bool masks_memory = false;
  static constexpr Id jump_if_any = jump_on(Condition::kNE);
  static constexpr Id jump_if_none = jump_on(Condition::kEQ);
  static constexpr Id jump_if_less = jump_on(Condition::kLT);
  static constexpr Id jump_unless_less = jump_on(Condition::kGE);

  static Reg index_binary(Program& program, Op op, Reg a, Reg b) {
    return arm64::index_binary(program, op, a, b);
  }
  static void compare_indices(Program& program, Reg a, Reg b) { arm64::compare_indices(program, a, b); }
  static Reg to_index(Program& program, Reg a) { return program.general({.id = kIdFmov_v, .a = a.as(d1)}); }

  static void set_word(Program& program, int offset, Reg value) {
    program.effect({.id = kIdStr, .a = value, .address = scratch(offset).sized(8)});
  }
  static void set_word(Program& program, int offset, std::int32_t value) {
    set_word(program, offset, program.general_constant(value));
  }
  static void subtract_from_word(Program& program, int offset, std::int32_t value) {
    const Reg word = program.general({.id = kIdLdr, .address = scratch(offset).sized(8)});
    set_word(program, offset,
             program.general({.id = kIdSubs, .a = word, .b = program.general_constant(value)}));
  }

  static void give_up_if_first_is_nan(Program& program, bool wide, Reg value) {
    program.effect({.id = kIdFcmp_v, .a = value.as(wide ? d1 : s1), .b = value.as(wide ? d1 : s1)});
    program.effect({.id = jump_on(Condition::kVS), .kind = Kind::give_up});
  }
};

}  // namespace

void compare_indices(Program& program, Reg a, Reg b) {
  if (const auto known = small_constant(program, b); known && *known >= 0)
    return program.effect({.id = kIdCmp, .a = a, .immediate = *known});
  program.effect({.id = kIdCmp, .a = a, .b = b});
}

Reg index_binary(Program& program, Op op, Reg a, Reg b) {
  if (op == Op::min || op == Op::max) {
    compare_indices(program, a, b);
    return program.general({.id = kIdCsel,
                            .a = a,
                            .b = b,
                            .immediate = immediate_of(op == Op::min ? Condition::kLT : Condition::kGT)});
  }
  const auto known = small_constant(program, b);
  if (op == Op::mul) return program.general({.id = kIdMul, .a = a, .b = b});
  if (!known) return program.general({.id = op == Op::add ? kIdAdd : kIdSub, .a = a, .b = b});
  return program.general(
      {.id = (op == Op::add) == (*known >= 0) ? kIdAdd : kIdSub, .a = a, .immediate = std::abs(*known)});
}

Program lower(const ir::Kernel& kernel, ir::Isa isa, const ir::Bets& bets) {
  return Lowering<Target>::lower(kernel, isa, bets);
}

}  // namespace jacana::arm64
