#pragma once

#include <functional>

#include "jit/cpu/arm64/instructions.hpp"

namespace jacana::arm64 {

/// The operations of the kernel IR on single registers, as `x86::VectorOps` describes them. A mask is a
/// vector, with elements as wide as those it selects. Lanes past the layout's hold anything.
class VectorOps {
 public:
  static constexpr bool may_have_mask_registers = false;

  explicit VectorOps(Program& target) : program(target), layout(target.layout) {}

  // vector_ops.cpp
  /// `a` and `b` come with their views.
  Reg emit(Id id, View result, Reg a, Reg b = {}, std::int32_t immediate = no_immediate);
  /// With one view for all.
  Reg lanewise(Id id, View view, Reg a, Reg b = {}, std::int32_t immediate = no_immediate);
  Reg splat(bool wide, std::uint64_t bits, Reg /*like*/ = {}) {
    return program.splat_constant(wide, bits, q);
  }
  Reg splat_index(bool wide, Reg index) {
    return emit(kIdDup_v, vector_view(wide), index.as(general_view(wide)));
  }
  Reg number(Type type, double value, Reg like = {});
  Reg unary(Op op, Type type, Reg a);
  Reg binary(Op op, Type type, Reg a, Reg b);
  Reg multiply_add(Type type, Reg a, Reg b, Reg c, bool negate_product = false, bool negate_addend = false);
  Reg and_not(Type /*type*/, Reg a, Reg b) { return lanewise(kIdBic_v, b16, b, a); }
  Reg compare(Op op, Type type, Reg a, Reg b);
  Reg unordered(Type type, Reg a, Reg b);
  Reg select(bool wide, Reg mask, Reg a, Reg b, bool absorb = false);
  Reg mask_constant(bool value, int /*bytes*/) { return splat(false, value ? 0xffffffff : 0); }
  void test_any(bool wide, Reg mask);

  Reg to_float(bool wide, bool is_unsigned, Reg a);
  Reg to_integer(bool wide, Reg a);
  Reg narrow(Type from, Type to, bool is_unsigned, Reg a);
  Reg widen(Type from, Type to, bool is_unsigned, Reg a);

  // integer_ops.cpp
  Reg integer_binary(Op op, bool wide, Reg a, Reg b);
  Reg compare_integers(Op op, bool wide, Reg a, Reg b);

  // shuffles.cpp
  Reg extract(Reg a, int bytes, int number);
  Reg concatenate(Reg low, Reg high) { return lanewise(kIdZip1_v, d2, low, high); }
  Reg broadcast(bool wide, Reg a, int lane);
  Reg broadcast_first(bool wide, Reg a, int /*bytes*/) {
    return layout.lanes == 1 ? a : broadcast(wide, a, 0);
  }
  /// In a general register.
  Reg lane_of(bool wide, Reg a, int lane);
  Reg fold(Op op, Type type, Reg a);
  /// Transposes a square with a row for each lane of a part.
  void transpose(bool wide, std::span<Reg> rows);
  /// Lane i is the first element of `element(i)`.
  Reg from_lanes(bool wide, const std::function<Reg(int)>& element);
  Reg lookup(const ir::Table& table, Reg position);
  /// `base + (index << shift)`. Accesses that follow each other share it.
  Reg pointer(Reg base, Reg index, int shift);

  Program& program;
  const Layout& layout;

 private:
  /// For float arithmetic, which needs only one lane in a kernel with no vector loop.
  View float_view(Type type) const;
  /// Through general registers, for what NEON lacks.
  Reg by_lanes(bool wide, Reg a, Reg b, const std::function<Reg(Reg, Reg)>& compute);
  Reg shift(Op op, bool wide, Reg a, Reg count);
  Reg divide(Op op, bool wide, Reg a, Reg b);
  /// As wide as the float. It is the least integer of this many bits if the result does not fit them.
  Reg truncated(bool wide, int bits, Reg a);

  std::map<std::array<std::uint32_t, 3>, Reg> pointers_;
};

using Lanes = BasicLanes<VectorOps>;

}  // namespace jacana::arm64
