#include "kernels/math/elementary/arithmetic.hpp"

namespace jacana::kernels {
namespace {

/// Narrower unsigned integers are never negative in their registers.
bool needs_unsigned(DType dtype) { return dtype == uint32 || dtype == uint64; }

/// C's fmod: exact, with the sign of `a`. Each round removes as many bits of the quotient as a float holds.
Scalar truncated_remainder(Scalar a, Scalar b) {
  const Format format = format_of(a);
  const Scalar modulus = abs(b);
  const Scalar normal = select(modulus < 1, modulus * (1 / format.epsilon()), modulus);
  const Scalar significand = from_bits(bits_of(normal) & (1 / format.epsilon() - 1)) | 1.0;
  const auto unfinished = [&](const Scalars& rest) { return rest[0] >= modulus; };
  const auto step = [&](const Scalars& rest) {
    const Scalar leading_power = rest[0] & infinity;
    const Scalar multiple = max(significand * (leading_power * (4 * format.epsilon())), modulus);
    const Scalar left = fma(trunc(rest[0] / multiple), -multiple, rest[0]);
    return Scalars{select(left < 0, left + multiple, left)};
  };
  return shared("fmod", {a, b}, [&] {
    const Scalar start = select(is_finite(a) & (modulus > 0), abs(a), not_a_number);
    return a.builder->iterate({start}, unfinished, step)[0] | sign_of(a);
  });
}

/// Whether a truncated division left a remainder whose sign is not the divisor's.
Scalar overshot(Scalar rest, Scalar divisor) { return (rest != 0) & has_sign_bit(rest ^ divisor); }

Scalar float_floor_divide(Scalar a, Scalar b) {
  const Scalar rest = truncated_remainder(a, b);
  const Scalar truncated = round((a - rest) / b);
  const Scalar quotient = copysign(select(overshot(rest, b), truncated - 1, truncated), a ^ b);
  return select(is_nan(rest) | is_inf(b), a / b, quotient);
}

Scalar power_by_squaring(Scalar base, Scalar exponent) {
  ir::ScalarBuilder& builder = *base.builder;
  const auto step = [](const Scalars& state) {
    const Scalar product = state[0];
    const Scalar square = state[1];
    const Scalar rest = state[2];
    return Scalars{select((rest & 1) == 0, product, product * square), square * square,
                   shift_right_logical(rest, 1)};
  };
  Scalars state = {constant_like(base, 1), base, exponent};
  if (!builder.constant_bits(exponent)) {
    return builder.iterate(state, [](const Scalars& now) { return now[2] != 0; }, step)[0];
  }
  while (builder.constant_bits(state[2]) != 0) state = step(state);
  return state[0];
}

}  // namespace

Scalar less(const Element& a, const Element& b) {
  if (a.dtype == bool_) return ~a.real & b.real;
  return needs_unsigned(a.dtype) ? less_unsigned(a.real, b.real) : a.real < b.real;
}

Scalar less_equal(const Element& a, const Element& b) {
  return a.dtype == bool_ || needs_unsigned(a.dtype) ? ~less(b, a) : a.real <= b.real;
}

Scalar maximum(const Element& a, const Element& b) {
  if (is_floating(a.dtype)) return select(is_nan(a.real), a.real, max(a.real, b.real));
  if (a.dtype == bool_) return a.real | b.real;
  return needs_unsigned(a.dtype) ? select(less(a, b), b.real, a.real) : max(a.real, b.real);
}

Scalar minimum(const Element& a, const Element& b) {
  if (is_floating(a.dtype)) return select(is_nan(a.real), a.real, min(a.real, b.real));
  if (a.dtype == bool_) return a.real & b.real;
  return needs_unsigned(a.dtype) ? select(less(a, b), a.real, b.real) : min(a.real, b.real);
}

Scalar floor_divide(const Element& a, const Element& b) {
  if (is_floating(a.dtype)) return float_floor_divide(a.real, b.real);
  if (is_unsigned_integer(a.dtype)) return binary(Op::div_unsigned, a.real, b.real);
  const Scalar truncated = binary(Op::div_signed, a.real, b.real);
  const Scalar rounds_up = overshot(a.real - truncated * b.real, b.real) & (b.real != 0);
  return select(rounds_up, truncated - 1, truncated);
}

Scalar remainder(const Element& a, const Element& b) {
  if (is_unsigned_integer(a.dtype)) return binary(Op::rem_unsigned, a.real, b.real);
  const bool floating = is_floating(a.dtype);
  const Scalar rest = floating ? truncated_remainder(a.real, b.real) : binary(Op::rem_signed, a.real, b.real);
  const Scalar floored = select(overshot(rest, b.real), rest + b.real, rest);
  return floating ? copysign(floored, b.real) : floored;
}

Scalar integer_power(const Element& base, const Element& exponent) {
  if (is_unsigned_integer(base.dtype)) return power_by_squaring(base.real, exponent.real);
  const Scalar inverts = exponent.real < 0;
  const Scalar power = power_by_squaring(base.real, select(inverts, exponent.real & 1, exponent.real));
  return select(inverts & (abs(base.real) != 1), 0, power);
}

Scalar nextafter(const Element& from, const Element& to) {
  const Scalar x = from.real;
  const Scalar size = abs(x);
  const Scalar grows = (x == 0) | ~((x < to.real) ^ (x > 0));
  // One step of the dtype, in the bits of the register that holds it.
  const int unit = from.dtype == float16 ? 1 << 13 : from.dtype == bfloat16 ? 1 << 16 : 1;
  Scalar next = from_bits(select(grows, bits_of(size) + unit, bits_of(size) - unit));
  if (from.dtype == float16) {
    // Its subnormals and its largest value are not those of the register.
    const Scalar subnormal = select(grows, size + 0x1p-24, size - 0x1p-24);
    next = select(size <= 0x1p-14, subnormal, select(size == infinity, 65504, next));
  }
  const Scalar moved = next | sign_of(select(x == 0, to.real, x));
  return select(is_nan(x) | is_nan(to.real), not_a_number, select(x == to.real, to.real, moved));
}

}  // namespace jacana::kernels
