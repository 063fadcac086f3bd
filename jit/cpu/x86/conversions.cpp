#include "jit/cpu/x86/vector_ops.hpp"

namespace jacana::x86 {
namespace {

constexpr std::uint64_t least_i64 = std::uint64_t{1} << 63;

}  // namespace

Reg VectorOps::to_float(bool wide, bool is_unsigned, Reg a) {
  if (!wide && !is_unsigned) return emit(kIdVcvtdq2ps, a);
  if (layout.evex) {
    if (!wide) return emit(kIdVcvtudq2ps, a);
    return emit(is_unsigned ? kIdVcvtuqq2pd : kIdVcvtqq2pd, a);
  }
  // Each half converts exactly, so that only their sum rounds.
  if (!wide) {
    const Reg high = emit(kIdVcvtdq2ps, shift(Op::shift_right_logical, false, a, 16));
    const Reg low = emit(kIdVcvtdq2ps, logic(Op::bit_and, Type::i32, a, splat(false, 0xffff, a)));
    return multiply_add(Type::f32, high, number(Type::f32, 0x1p16, a), low);
  }
  const double high_bias = is_unsigned ? 0x1p84 : 0x1p84 + 0x1p63;
  const Reg low = logic(Op::bit_or, Type::f64, low_halves(a), number(Type::f64, 0x1p52, a));
  const Reg high = logic(Op::bit_xor, Type::f64, high_halves(a), number(Type::f64, high_bias, a));
  return binary(Op::add, Type::f64,
                binary(Op::sub, Type::f64, high, number(Type::f64, high_bias + 0x1p52, a)), low);
}

Reg VectorOps::to_integer(bool wide, Reg a) {
  if (!wide) return emit(kIdVcvttps2dq, a);
  if (layout.evex) return emit(kIdVcvttpd2qq, a);
  const auto real = [&](double value) { return number(Type::f64, value, a); };
  const Reg whole = unary(Op::trunc, Type::f64, a);
  const Reg high = unary(Op::floor, Type::f64, binary(Op::mul, Type::f64, whole, real(0x1p-32)));
  const Reg low = multiply_add(Type::f64, high, real(-0x1p32), whole);
  // Adding the bias leaves a small integer in the low bits.
  const Reg high_bits = shift(Op::shift_left, true, binary(Op::add, Type::f64, high, real(0x1.8p52)), 32);
  const Reg low_bits = low_halves(binary(Op::add, Type::f64, low, real(0x1p52)));
  const Reg fits = compare(Op::less, Type::f64, and_not(Type::f64, real(-0.0), a), real(0x1p63));
  return select(true, fits, logic(Op::bit_or, Type::i64, high_bits, low_bits), splat(true, least_i64, a));
}

/// Makes an integer exact as an f64 without changing how it rounds to f32.
Reg VectorOps::round_to_odd(bool is_unsigned, Reg a) {
  const Reg lost = splat(true, 0x7ff, a);
  const Reg sticky = integer_binary(Op::add, true, logic(Op::bit_and, Type::i64, a, lost), lost);
  const Reg rounded = and_not(Type::i64, lost, logic(Op::bit_or, Type::i64, a, sticky));
  const Reg centred =
      is_unsigned ? a : integer_binary(Op::add, true, a, splat(true, std::uint64_t{1} << 52, a));
  const Reg excess = shift(Op::shift_right_logical, true, centred, 53);
  return select(true, compare_integers(Op::equal, true, excess, splat(true, 0, a)), a, rounded);
}

Reg VectorOps::narrow(Type from, Type to, bool is_unsigned, Reg a) {
  const auto halve = [&](Id id, Reg x) {
    return program.vector(std::max(16, a.bytes() / 2), {.id = id, .a = x});
  };
  if (from == Type::f64) return halve(to == Type::f32 ? kIdVcvtpd2ps : kIdVcvttpd2dq, a);
  if (to == Type::f32) {
    if (layout.evex) return halve(is_unsigned ? kIdVcvtuqq2ps : kIdVcvtqq2ps, a);
    return halve(kIdVcvtpd2ps, to_float(true, is_unsigned, round_to_odd(is_unsigned, a)));
  }
  if (layout.lanes == 1) return a;
  return layout.evex ? halve(kIdVpmovqd, a) : emit(kIdVshufps, a.as(16), extract(a, 16, 1), 0x88);
}

Reg VectorOps::widen(Type from, Type to, bool is_unsigned, Reg a) {
  const auto twice = [&](Id id, Reg x) { return program.vector(layout.bytes(true), {.id = id, .a = x}); };
  if (from == Type::f32) {
    if (to == Type::f64) return twice(kIdVcvtps2pd, a);
    return layout.evex ? twice(kIdVcvttps2qq, a) : to_integer(true, twice(kIdVcvtps2pd, a));
  }
  if (to == Type::i64) return twice(is_unsigned ? kIdVpmovzxdq : kIdVpmovsxdq, a);
  if (!is_unsigned) return twice(kIdVcvtdq2pd, a);
  if (layout.evex) return twice(kIdVcvtudq2pd, a);
  const Reg centred = twice(kIdVcvtdq2pd, logic(Op::bit_xor, Type::i32, a, splat(false, 0x80000000U, a)));
  return binary(Op::add, Type::f64, centred, number(Type::f64, 0x1p31, centred));
}

}  // namespace jacana::x86
