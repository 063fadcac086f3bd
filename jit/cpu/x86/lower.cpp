#include "jit/cpu/native/lowering.hpp"
#include "jit/cpu/x86/generate.hpp"
#include "jit/cpu/x86/index_ops.hpp"
#include "jit/cpu/x86/memory_access.hpp"

namespace jacana::x86 {
namespace {

struct Target {
  using Ops = VectorOps;
  using MemoryAccess = x86::MemoryAccess;

  static constexpr bool masks_memory = true;
  static constexpr Id jump_if_any = kIdJnz;
  static constexpr Id jump_if_none = kIdJz;
  static constexpr Id jump_if_less = kIdJl;
  static constexpr Id jump_unless_less = kIdJge;

  static Reg index_binary(Program& program, Op op, Reg a, Reg b) {
    return x86::index_binary(program, op, a, b);
  }
  static void compare_indices(Program& program, Reg a, Reg b) { x86::compare_indices(program, a, b); }
  static Reg to_index(Program& program, Reg a) { return program.general({.id = kIdVmovq, .a = a.as(16)}); }

  static void set_word(Program& program, int offset, Reg value) {
    program.effect({.id = kIdMov, .a = value, .address = scratch(offset)});
  }
  static void set_word(Program& program, int offset, std::int32_t value) {
    program.effect({.id = kIdMov, .address = scratch(offset).sized(8), .immediate = value});
  }
  static void subtract_from_word(Program& program, int offset, std::int32_t value) {
    program.effect({.id = kIdSub, .address = scratch(offset).sized(8), .immediate = value});
  }

  static void give_up_if_first_is_nan(Program& program, bool wide, Reg value) {
    program.effect({.id = wide ? kIdVucomisd : kIdVucomiss, .a = value.as(16), .b = value.as(16)});
    program.effect({.id = kIdJp, .kind = Kind::give_up});
  }
};

}  // namespace

Program lower(const ir::Kernel& kernel, ir::Isa isa, const ir::Bets& bets) {
  return Lowering<Target>::lower(kernel, isa, bets);
}

}  // namespace jacana::x86
