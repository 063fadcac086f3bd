#include <bit>

#include "jit/cpu/x86/vector_ops.hpp"

namespace jacana::x86 {
namespace {

constexpr unsigned width(bool wide) { return wide ? 64 : 32; }
constexpr std::uint64_t sign_bit(bool wide) { return std::uint64_t{1} << (width(wide) - 1); }

}  // namespace

Reg VectorOps::integer_binary(Op op, bool wide, Reg a, Reg b) {
  switch (op) {
    case Op::add: return lanewise(wide ? kIdVpaddq : kIdVpaddd, wide, a, b, commutes);
    case Op::sub: return lanewise(wide ? kIdVpsubq : kIdVpsubd, wide, a, b);
    case Op::mul:
      if (const auto bits = program.constant_bits(b); bits && std::has_single_bit(*bits)) {
        return shift(Op::shift_left, wide, a, std::countr_zero(*bits));
      }
      if (wide && !layout.evex) return multiply_wide(a, b);
      return lanewise(wide ? kIdVpmullq : kIdVpmulld, wide, a, b, commutes);
    case Op::min:
      if (wide && !layout.evex) return select(wide, compare_integers(Op::less, wide, a, b), a, b);
      return lanewise(wide ? kIdVpminsq : kIdVpminsd, wide, a, b, commutes);
    case Op::max:
      if (wide && !layout.evex) return select(wide, compare_integers(Op::less, wide, b, a), a, b);
      return lanewise(wide ? kIdVpmaxsq : kIdVpmaxsd, wide, a, b, commutes);
    case Op::mul_high_unsigned: return multiply_high(wide, a, b);
    case Op::shift_left:
    case Op::shift_right_logical:
    case Op::shift_right_arithmetic: {
      const auto count = program.constant_bits(b);
      return count ? shift(op, wide, a, *count) : shift_by_lanes(op, wide, a, b);
    }
    default: return divide(op, wide, a, b);
  }
}

Reg VectorOps::compare_integers(Op op, bool wide, Reg a, Reg b) {
  if (layout.evex) {
    constexpr std::array predicates = {0, 4, 1, 2, 1};
    const Id signed_id = wide ? kIdVpcmpq : kIdVpcmpd;
    const Id unsigned_id = wide ? kIdVpcmpuq : kIdVpcmpud;
    return program.mask({.id = op == Op::less_unsigned ? unsigned_id : signed_id,
                         .a = a,
                         .b = b,
                         .immediate = predicates[static_cast<int>(op) - static_cast<int>(Op::equal)],
                         .traits = folds,
                         .element = static_cast<std::uint8_t>(element_bytes(wide))});
  }
  const auto flip = [&](Reg x, std::uint64_t bits) {
    if (const auto known = program.constant_bits(x)) return splat(wide, *known ^ bits, x);
    return logic(Op::bit_xor, integer_type(wide), x, splat(wide, bits, x));
  };
  switch (op) {
    case Op::equal: return lanewise(wide ? kIdVpcmpeqq : kIdVpcmpeqd, wide, a, b, commutes);
    case Op::less: return lanewise(wide ? kIdVpcmpgtq : kIdVpcmpgtd, wide, b, a);
    case Op::not_equal: return flip(compare_integers(Op::equal, wide, a, b), ~std::uint64_t{0});
    case Op::less_equal: return flip(compare_integers(Op::less, wide, b, a), ~std::uint64_t{0});
    default: {
      const Reg left = flip(a, sign_bit(wide));
      return compare_integers(Op::less, wide, left, flip(b, sign_bit(wide)));
    }
  }
}

Reg VectorOps::sign_bits(bool wide, Reg a) {
  if (wide && !layout.evex) return compare_integers(Op::less, wide, a, splat(wide, 0, a));
  return shift(Op::shift_right_arithmetic, wide, a, width(wide) - 1);
}

Reg VectorOps::shift(Op op, bool wide, Reg a, std::uint64_t count) {
  const auto immediate = static_cast<std::int32_t>(std::min<std::uint64_t>(count, width(wide)));
  if (op == Op::shift_left) return emit(wide ? kIdVpsllq : kIdVpslld, a, {}, immediate);
  if (op == Op::shift_right_logical) return emit(wide ? kIdVpsrlq : kIdVpsrld, a, {}, immediate);
  if (wide && !layout.evex) return shift_by_lanes(op, wide, a, splat(wide, count, a));
  return emit(wide ? kIdVpsraq : kIdVpsrad, a, {}, immediate);
}

Reg VectorOps::shift_by_lanes(Op op, bool wide, Reg a, Reg b) {
  if (op == Op::shift_left) return lanewise(wide ? kIdVpsllvq : kIdVpsllvd, wide, a, b);
  if (op == Op::shift_right_logical) return lanewise(wide ? kIdVpsrlvq : kIdVpsrlvd, wide, a, b);
  if (!wide || layout.evex) return lanewise(wide ? kIdVpsravq : kIdVpsravd, wide, a, b);
  // Flipping a negative number before and after shifts ones in.
  const Reg sign = sign_bits(wide, a);
  const Reg shifted = lanewise(kIdVpsrlvq, wide, logic(Op::bit_xor, Type::i64, a, sign), b);
  return logic(Op::bit_xor, Type::i64, shifted, sign);
}

Reg VectorOps::multiply_wide(Reg a, Reg b) {
  Reg cross = multiply_halves(high_halves(a), b);
  if (program.constant_bits(b).value_or(~std::uint64_t{0}) >> 32 != 0) {
    cross = integer_binary(Op::add, true, cross, multiply_halves(a, high_halves(b)));
  }
  const Reg low = multiply_halves(a, b);
  return integer_binary(Op::add, true, low, shift(Op::shift_left, true, cross, 32));
}

Reg VectorOps::multiply_high(bool wide, Reg a, Reg b) {
  const Reg a_high = high_halves(a);
  const auto known = program.constant_bits(b);
  const Reg b_high = known ? splat(true, wide ? *known >> 32 : *known, b) : high_halves(b);
  const Reg carry = high_halves(multiply_halves(a, b));
  const Reg top = multiply_halves(a_high, b_high);
  if (!wide) return logic(Op::bit_or, Type::i64, carry, and_not(Type::i64, splat(true, 0xffffffffU, a), top));
  const Reg first = integer_binary(Op::add, true, multiply_halves(a_high, b), carry);
  const Reg first_low = low_halves(first);
  const Reg second = integer_binary(Op::add, true, multiply_halves(a, b_high), first_low);
  const Reg partial = integer_binary(Op::add, true, top, high_halves(first));
  return integer_binary(Op::add, true, partial, high_halves(second));
}

/// Granlund and Montgomery's multiplier, rounded up, with its top bit applied by an addition.
Reg VectorOps::divide_by_constant(bool wide, Reg a, std::uint64_t divisor) {
  if (std::has_single_bit(divisor)) return shift(Op::shift_right_logical, wide, a, std::countr_zero(divisor));
  const auto bits = static_cast<unsigned>(std::bit_width(divisor));
  const __uint128_t excess = (__uint128_t{1} << bits) - divisor;
  const auto multiplier = static_cast<std::uint64_t>((excess << width(wide)) / divisor) + 1;
  const Reg high = multiply_high(wide, a, splat(wide, multiplier, a));
  const Reg half_rest = shift(Op::shift_right_logical, wide, integer_binary(Op::sub, wide, a, high), 1);
  return shift(Op::shift_right_logical, wide, integer_binary(Op::add, wide, high, half_rest), bits - 1);
}

/// Exact for 64-bit lanes below 2^52, which fit under the exponent of that number.
Reg VectorOps::divide_as_doubles(Reg a, Reg b) {
  const Reg bias = number(Type::f64, 0x1p52, a);
  const auto to_double = [&](Reg x) {
    return binary(Op::sub, Type::f64, logic(Op::bit_or, Type::f64, x, bias), bias);
  };
  const Reg dividend = to_double(a);
  const Reg quotient = unary(Op::trunc, Type::f64, binary(Op::div, Type::f64, dividend, to_double(b)));
  return logic(Op::bit_xor, Type::f64, binary(Op::add, Type::f64, quotient, bias), bias);
}

/// No lane of `b` is zero.
Reg VectorOps::divide_unsigned(bool wide, Reg a, Reg b) {
  if (!wide) {
    const Reg a_even = low_halves(a);
    const Reg even = divide_as_doubles(a_even, low_halves(b));
    if (layout.lanes == 1) return even;
    const Reg a_odd = high_halves(a);
    const Reg odd = divide_as_doubles(a_odd, high_halves(b));
    return logic(Op::bit_or, Type::i64, even, shift(Op::shift_left, true, odd, 32));
  }
  const Reg quotient = program.variable(divide_as_doubles(a, b));
  const Reg excess = shift(Op::shift_right_logical, true, logic(Op::bit_or, Type::i64, a, b), 52);
  test_any(true, compare_integers(Op::less, true, splat(true, 0, a), excess));
  program.effect({.id = kIdJnz, .kind = Kind::rare_begin});
  program.divides = true;
  program.effect({.id = kIdVmovups, .a = a, .address = scratch(0)});
  program.effect({.id = kIdVmovups, .a = b, .address = scratch(64)});
  for (int offset = 0; offset < 8 * layout.part_lanes(true); offset += 8) {
    const Reg dividend = program.general({.id = kIdMov, .address = scratch(offset)});
    const Reg divisor = program.general({.id = kIdMov, .address = scratch(64 + offset)});
    const Reg lane = program.general({.a = dividend, .b = divisor, .kind = Kind::divide});
    program.effect({.id = kIdMov, .a = lane, .address = scratch(offset)});
  }
  program.assign(quotient, program.vector(a.bytes(), {.id = kIdVmovups, .address = scratch(0)}));
  program.effect({.kind = Kind::rare_end});
  return program.copy(quotient);
}

/// Divides the magnitudes, and then gives the quotient its sign.
Reg VectorOps::divide(Op op, bool wide, Reg a, Reg b) {
  const Type type = integer_type(wide);
  const bool is_signed = op == Op::div_signed || op == Op::rem_signed;
  const auto negate_where = [&](Reg sign, Reg x) {
    return is_signed ? integer_binary(Op::sub, wide, logic(Op::bit_xor, type, x, sign), sign) : x;
  };
  const Reg zero = splat(wide, 0, a);
  const auto known = program.constant_bits(b);
  if (known == 0) return zero;
  const Reg a_sign = sign_bits(wide, a);
  const Reg b_sign = sign_bits(wide, b);
  const Reg dividend = negate_where(a_sign, a);
  const Reg by_zero = compare_integers(Op::equal, wide, b, zero);
  const bool is_positive = known && (!is_signed || (*known & sign_bit(wide)) == 0);
  Reg result;
  if (is_positive) {
    result = negate_where(a_sign, divide_by_constant(wide, dividend, *known));
  } else {
    const Reg divisor = select(wide, by_zero, splat(wide, 1, a), negate_where(b_sign, b));
    const Reg magnitude = divide_unsigned(wide, dividend, divisor);
    result = negate_where(logic(Op::bit_xor, type, a_sign, b_sign), magnitude);
  }
  if (op == Op::rem_signed || op == Op::rem_unsigned) {
    result = integer_binary(Op::sub, wide, a, integer_binary(Op::mul, wide, result, b));
  }
  return known ? result : select(wide, by_zero, zero, result);
}

}  // namespace jacana::x86
