#include "jit/rewrite/fixed_point.hpp"

#include <bit>
#include <limits>

namespace jacana::passes::fixed_point {
namespace {

using namespace ir;
using Arguments = std::span<const Element>;

constexpr double infinity = std::numeric_limits<double>::infinity();
/// In a sum that is not finite, the high limb counts +inf in its low half and -inf in its high half.
constexpr double negative_infinity_unit = 4294967296.0;

Scalar magnitude_of(Scalar size) { return bitcast(max(size - 1, 0), Type::f64); }

/// The power of two that brings a sum's greatest term just below 2^digits.
Scalar shift_of(Scalar greatest, Scalar digits) { return digits + 1022 - (max(greatest - 1, 0) >> 52); }

/// In two steps, since 2^power alone may be out of range.
Scalar scaled(Scalar x, Scalar power) {
  const auto two_to = [](Scalar n) { return bitcast((n + 1023) << 52, Type::f64); };
  const Scalar half = power >> 1;
  return (x * two_to(half)) * two_to(power - half);
}

Scalar in_units(Arguments x) { return scaled(convert(x[0].real, Type::f64), shift_of(x[1].real, x[2].real)); }

Element size_of(Arguments x, DType result) {
  const Scalar term = convert(x[0].real, Type::f64);
  const Scalar is_negative_zero = (term == 0) & (bitcast(term, Type::i64) < 0);
  // Whatever a NaN's payload is, it must not wrap round.
  const Scalar magnitude = select(is_nan(term), std::numeric_limits<double>::quiet_NaN(), abs(term));
  return {result, select(is_negative_zero, 0, bitcast(magnitude, Type::i64) + 1)};
}

Element high_limb_of(Arguments x, DType result) {
  const Scalar term = convert(x[0].real, Type::f64);
  const Scalar zero = term.builder->constant(Type::f64, 0);
  const Scalar count = select(term == infinity, 1, select(term == -infinity, negative_infinity_unit, zero));
  const Scalar limb = select(magnitude_of(x[1].real) < infinity, unary(Op::round, in_units(x)), count);
  return {result, convert(limb, Type::i64)};
}

Element low_limb_of(Arguments x, DType result) {
  const Scalar units = in_units(x);
  return {result, convert(unary(Op::round, scaled(units - unary(Op::round, units), x[2].real)), Type::i64)};
}

Element total_of(Arguments x, DType result) {
  const Scalar greatest = x[1].real;
  const Scalar high = x[3].real;
  const Scalar units = convert(high, Type::f64) + scaled(convert(x[4].real, Type::f64), -x[2].real);
  const Scalar magnitude = magnitude_of(greatest);
  const Scalar unbounded = select((high << 32) != 0, magnitude, 0) - select((high >> 32) != 0, magnitude, 0);
  const Scalar sum = select(magnitude < infinity, scaled(units, -shift_of(greatest, x[2].real)),
                            select(is_nan(magnitude), magnitude, unbounded));
  const Scalar base = x[0].real;
  return {result, select(greatest == 0, base, convert(convert(base, Type::f64) + sum, base.type))};
}

}  // namespace

std::int64_t digits_for(std::int64_t terms) { return 62 - std::bit_width(static_cast<std::uint64_t>(terms)); }

const ScalarFunction size{"fixed_point_size", 8, size_of};
const ScalarFunction high_limb{"fixed_point_high", 24, high_limb_of};
const ScalarFunction low_limb{"fixed_point_low", 24, low_limb_of};
const ScalarFunction total{"fixed_point_total", 40, total_of};

}  // namespace jacana::passes::fixed_point
