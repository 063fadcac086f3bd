#pragma once

#include "jit/cpu/x86/instructions.hpp"

namespace jacana::x86 {

/// The operations of the kernel IR on single registers, emulated where the instruction set lacks them.
/// A mask is a k register on AVX-512. On AVX2 it is a vector, with elements as wide as those it selects.
class VectorOps {
 public:
  static constexpr bool may_have_mask_registers = true;

  explicit VectorOps(Program& target) : program(target), layout(target.layout) {}

  // vector_ops.cpp
  /// An instruction whose result is as large as `a`.
  Reg emit(Id id, Reg a, Reg b = {}, std::int32_t immediate = no_immediate);
  Reg splat(bool wide, std::uint64_t bits, Reg like) {
    return program.splat_constant(wide, bits, like.bytes());
  }
  Reg number(Type type, double value, Reg like);
  Reg unary(Op op, Type type, Reg a);
  Reg binary(Op op, Type type, Reg a, Reg b);
  Reg multiply_add(Type type, Reg a, Reg b, Reg c, bool negate_product = false, bool negate_addend = false);
  /// ~a & b.
  Reg and_not(Type type, Reg a, Reg b);
  Reg compare(Op op, Type type, Reg a, Reg b);
  /// Where `a` or `b` is NaN.
  Reg unordered(Type type, Reg a, Reg b) { return compare_floats(type, a, b, 3); }
  /// With `absorb`, nothing else needs `a`, so the step that makes it may take the mask instead.
  Reg select(bool wide, Reg mask, Reg a, Reg b, bool absorb = false);
  Reg mask_constant(bool value, int bytes);
  /// For mask registers. Each half has 8 lanes.
  Reg first_lanes(Reg count);
  Reg join_masks(Reg low, Reg high) { return program.mask({.id = kIdKunpckbw, .a = high, .b = low}); }
  Reg upper_mask(Reg mask) { return program.mask({.id = kIdKshiftrw, .a = mask, .immediate = 8}); }
  Reg splat_index(bool wide, Reg index);
  /// A general register whose bit i is lane i. Higher bits are undefined.
  Reg mask_bits(bool wide, Reg mask);
  /// Clears the zero flag if some lane is set.
  void test_any(bool wide, Reg mask);

  // integer_ops.cpp
  Reg integer_binary(Op op, bool wide, Reg a, Reg b);
  Reg compare_integers(Op op, bool wide, Reg a, Reg b);
  Reg shift(Op op, bool wide, Reg a, std::uint64_t count);

  // conversions.cpp
  /// The first two keep the width. `narrow` gives half a register, and `widen` takes half of one.
  Reg to_float(bool wide, bool is_unsigned, Reg a);
  Reg to_integer(bool wide, Reg a);
  Reg narrow(Type from, Type to, bool is_unsigned, Reg a);
  Reg widen(Type from, Type to, bool is_unsigned, Reg a);

  // shuffles.cpp
  /// Piece `number` of `a`, of 16 or 32 bytes.
  Reg extract(Reg a, int bytes, int number);
  Reg concatenate(Reg low, Reg high);
  Id insert_id(int bytes) const;
  Id extract_id(int bytes) const;
  Reg broadcast_first(bool wide, Reg a, int bytes);
  /// Lane 0 of the result combines all lanes of `a`.
  Reg fold(Op op, Type type, Reg a);
  /// Transposes each square of `rows.size()` elements on a side. That size is a power of two.
  void transpose(bool wide, std::span<Reg> rows);
  /// Element i of the result is element `picks[i]` of the sources laid end to end, or anything if that is -1.
  Reg permute(bool wide, std::span<const Reg> sources, std::span<const int> picks);
  /// `position` is as wide as the entries.
  Reg lookup(const ir::Table& table, Reg position);
  Reg gather(bool wide, bool wide_index, const Address& address, Reg mask);

  Program& program;
  const Layout& layout;

 private:
  /// The packed and scalar forms of an instruction, for f32 and f64.
  struct FloatIds {
    Id ps, pd, ss, sd;
  };

  Step float_step(const FloatIds& ids, Type type, Reg a, Reg b, std::uint8_t traits) const;
  Reg lanewise(Id id, bool wide, Reg a, Reg b, std::uint8_t traits = 0);
  Reg logic(Op op, Type type, Reg a, Reg b);
  Reg compare_floats(Type type, Reg a, Reg b, int predicate);
  Reg product_or_zero(Type type, Reg a, Reg b);
  Reg divide_floats(Type type, Reg a, Reg b);

  Reg multiply_halves(Reg a, Reg b) { return lanewise(kIdVpmuludq, true, a, b, commutes); }
  Reg high_halves(Reg a) { return shift(Op::shift_right_logical, true, a, 32); }
  Reg low_halves(Reg a) { return logic(Op::bit_and, Type::i64, a, splat(true, 0xffffffffU, a)); }
  Reg sign_bits(bool wide, Reg a);
  Reg multiply_wide(Reg a, Reg b);
  Reg multiply_high(bool wide, Reg a, Reg b);
  Reg shift_by_lanes(Op op, bool wide, Reg a, Reg b);
  Reg divide(Op op, bool wide, Reg a, Reg b);
  Reg divide_by_constant(bool wide, Reg a, std::uint64_t divisor);
  Reg divide_unsigned(bool wide, Reg a, Reg b);
  Reg divide_as_doubles(Reg a, Reg b);

  Reg round_to_odd(bool is_unsigned, Reg a);
  void exchange(int granule, Reg& x, Reg& y);
  Reg lookup_by_permutes(bool wide, std::vector<std::uint32_t> words, Reg position);
};

using Lanes = BasicLanes<VectorOps>;

}  // namespace jacana::x86
