#include "kernels/math/elementary/trigonometric.hpp"

#include <bit>
#include <numbers>

#include "kernels/math/coefficients/elementary.hpp"

namespace jacana::kernels {
namespace {

using std::numbers::pi;

/// An angle as quadrant * pi / 2 + r. Only the two lowest bits of the integer `quadrant` count.
struct Angle {
  Scalar quadrant;
  Scalar r;
};

/// The three words of 2 / pi that begin at bit number `position` of the table.
std::array<Scalar, 3> window_of_two_over_pi(Scalar position) {
  const auto width = static_cast<unsigned>(format_of(position).width);
  const auto words = width == 64 ? std::span<const std::uint64_t>(coefficients::two_over_pi_64)
                                 : std::span<const std::uint64_t>(coefficients::two_over_pi_32);
  const ir::Table table{position.type, {words.begin(), words.end()}};
  const Scalar first = shift_right_logical(position, std::countr_zero(width));
  const Scalar offset = position & (width - 1);
  const auto word = [&](int i) { return position.builder->lookup(table, first + i); };
  const auto joined = [&](int i) {
    return (word(i) << offset) | shift_right_logical(word(i + 1), width - offset);
  };
  return {joined(0), joined(1), joined(2)};
}

/// Payne and Hanek's reduction: the significand times those bits of 2 / pi that give neither whole turns nor
/// less than the result can hold.
Angle reduce_huge(Scalar x) {
  const Format format = format_of(x);
  const int width = format.width;
  const Scalar bits = bits_of(abs(x));
  const double leading_bit = 1 / format.epsilon();
  const Scalar significand = (bits & (leading_bit - 1)) | leading_bit;
  const Scalar exponent = shift_right_logical(bits, format.fraction_bits);
  const auto window = window_of_two_over_pi(exponent + (width - 2 - format.bias - format.fraction_bits));

  // Quarter turns in fixed point: two whole bits, then the fraction, in the words `high` and `low`.
  const auto upper_half = [&](Scalar word) { return binary(Op::mul_high_unsigned, significand, word); };
  const Scalar partial = significand * window[1];
  const Scalar low = partial + upper_half(window[2]);
  const Scalar uncarried = significand * window[0] + upper_half(window[1]);
  // Reading `low` as signed takes one unit from it, and spares a cancellation when the angle is tiny.
  const Scalar high =
      select(less_unsigned(low, partial), uncarried + 1, uncarried) + shift_right_logical(low, width - 1);
  const Scalar quadrant = shift_right_logical(high + std::ldexp(1.0, width - 3), width - 2);
  const Scalar fraction = high - (quadrant << (width - 2));

  const Scalar head = convert(fraction, x.type);
  const Scalar tail = fma(convert(low, x.type), std::ldexp(1.0, -width),
                          convert(fraction - convert(head, bits.type), x.type));
  const auto half_pi = coefficients::half_pi.of(x.type);
  const double unit = std::ldexp(1.0, 2 - width);
  const Scalar r = fma(head, half_pi[0] * unit, fma(head, half_pi[1] * unit, tail * (half_pi[0] * unit)));
  return {select(x < 0, -quadrant, quadrant), (r ^ sign_of(x)) + (x - x)};  // NaN for an infinite x.
}

Angle reduce_angle(Scalar x) {
  const Scalars parts = x.builder->shared("angle_reduction", {x}, [&] {
    const double shift = format_of(x).integer_shift();
    const Scalar shifted = fma(x, 2 / pi, shift);
    const Scalar turns = shifted - shift;
    Scalar r = x;
    for (const double part : coefficients::half_pi.of(x.type)) r = fma(turns, -part, r);
    return x.builder->where_rare(abs(x) > by_type(x, 0x1p17, 0x1p40), {bits_of(shifted), r}, [&] {
      const Angle angle = reduce_huge(x);
      return Scalars{angle.quadrant, angle.r};
    });
  });
  return {parts[0], parts[1]};
}

/// For |r| <= pi / 4.
SineAndCosine near_zero(Scalar r) {
  const Scalar z = r * r;
  // Adding +0 costs nothing, and is what keeps sin(-0) negative.
  return {fma(r, fma(z, polynomial(z, coefficients::sin), 0), r),
          fma(z, polynomial(z, coefficients::cos), 1)};
}

SineAndCosine sincos(const Angle& angle) {
  const int width = format_of(angle.r).width;
  const SineAndCosine reduced = near_zero(angle.r);
  const Scalar odd_bit = angle.quadrant << (width - 1);
  const Scalar even = odd_bit == 0;
  const Scalar sign = sign_of(from_bits(angle.quadrant << (width - 2)));
  return {select(even, reduced.sin, reduced.cos) ^ sign,
          select(even, reduced.cos, reduced.sin) ^ sign ^ from_bits(odd_bit)};
}

/// t + t^3 P(z), where z is t^2.
Scalar odd_series(Scalar t, Scalar z, const Coefficients& series) {
  return fma(t * z, polynomial(z, series), t);
}

/// quarters * pi / 2 - angle, for one or two quarter turns.
Scalar complement(int quarters, Scalar angle) {
  const auto half_pi = coefficients::half_pi.of(angle.type);
  return (quarters * half_pi[0] - angle) + quarters * half_pi[1];
}

/// asin(|x|) where `central`, and elsewhere acos(|x|) / 2.
struct Arcsine {
  Scalar central;
  Scalar angle;
};

Arcsine arcsine(Scalar x) {
  const Scalar size = abs(x);
  const Scalar central = size <= 0.5;
  const Scalar z = select(central, x * x, fma(size, -0.5, 0.5));
  return {central, odd_series(select(central, size, sqrt(z)), z, coefficients::asin)};
}

/// The angle of a point in the first quadrant, given the smaller of its coordinates over the larger.
Scalar first_quadrant_angle(Scalar ratio, Scalar steep) {
  const Scalar angle = odd_series(ratio, ratio * ratio, coefficients::atan);
  return select(steep, complement(1, angle), angle);
}

}  // namespace

Scalar sin(Scalar x) { return sincos(reduce_angle(x)).sin; }

Scalar cos(Scalar x) { return sincos(reduce_angle(x)).cos; }

Scalar tan(Scalar x) {
  const SineAndCosine both = sincos(reduce_angle(x));
  return both.sin / both.cos;
}

SineAndCosine sincos_pi(Scalar x) {
  const Scalar within_turn = fma(round(x * 0.5), -2, x);
  const double shift = format_of(x).integer_shift();
  const Scalar shifted = fma(within_turn, 2, shift);
  const Scalar rest = fma(shifted - shift, -0.5, within_turn);
  const auto half_pi = coefficients::half_pi.of(x.type);
  return sincos({bits_of(shifted), fma(rest, 2 * half_pi[0], rest * (2 * half_pi[1]))});
}

Scalar asin(Scalar x) {
  const auto [central, angle] = arcsine(x);
  return select(central, angle, complement(1, angle + angle)) | sign_of(x);
}

Scalar acos(Scalar x) {
  const auto [central, angle] = arcsine(x);
  const Scalar doubled = angle + angle;
  return select(central, complement(1, angle | sign_of(x)), select(x < 0, complement(2, doubled), doubled));
}

Scalar atan(Scalar x) {
  const Scalar size = abs(x);
  return first_quadrant_angle(min(1 / size, size), size > 1) | sign_of(x);
}

Scalar atan2(Scalar y, Scalar x) {
  const Scalar steep = abs(y) > abs(x);
  const Scalar small = select(steep, abs(x), abs(y));
  const Scalar large = select(steep, abs(y), abs(x));
  // Two zeros lie on the axis, and two infinities on the diagonal.
  const Scalar ratio = select(small == large, select(small == 0, small, 1), small / large);
  const Scalar angle = first_quadrant_angle(ratio, steep);
  return select(has_sign_bit(x), complement(2, angle), angle) | sign_of(y);
}

}  // namespace jacana::kernels
