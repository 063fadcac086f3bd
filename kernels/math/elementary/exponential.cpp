#include "kernels/math/elementary/exponential.hpp"

#include <numbers>

#include "kernels/math/coefficients/elementary.hpp"

namespace jacana::kernels {
namespace {

/// Up to this |x|, exp(x) and its reciprocal are normal numbers.
double normal_reach(Scalar x) { return by_type(x, 87, 708); }

/// x = k log(2) + r, with log(2) rounded to the type, which makes r exact.
struct ReducedExp {
  Scalar k;
  Scalar r;
  Scalar scale;  ///< 2^(k + power), if that is normal.
};

ReducedExp reduce_exp(Scalar x, int power = 0) {
  const Format format = format_of(x);
  const double shift = format.integer_shift() + format.bias + power;
  const Scalar shifted = fma(x, std::numbers::log2e, shift);
  const Scalar k = shifted - shift;
  return {k, fma(k, -coefficients::ln2.of(x.type)[0], x),
          from_bits(bits_of(shifted) << format.fraction_bits)};
}

double ln2_tail(Scalar x) { return coefficients::ln2.of(x.type)[1]; }

Scalar record_scaled_exp(Extended argument, int power) {
  const Scalar x = argument.head;
  const ReducedExp reduced = reduce_exp(x, power);
  const Scalar r = argument.tail ? reduced.r + fma(reduced.k, -ln2_tail(x), argument.tail)
                                 : fma(reduced.k, -ln2_tail(x), reduced.r);
  const Scalar significand = fma(fma(polynomial(r, coefficients::exp), r, 1), r, 1);
  const double reach = normal_reach(x) - std::abs(power);
  return where_rare(abs(x) > reach, significand * reduced.scale, [&] {
    // The first factor is exact, so a subnormal result is rounded only by the second.
    const Scalar exponent = reduced.k + power;
    const Scalar half = floor(exponent * 0.5);
    const Scalar scaled = significand * power_of_two(half) * power_of_two(exponent - half);
    const Scalar saturated = select(x > 0, constant_like(x, infinity), 0);
    return select(abs(exponent) > 2 * (format_of(x).bias - 2), saturated, scaled);
  });
}

/// For |x| within `normal_reach`.
Scalar expm1_in_reach(Scalar x) {
  const ReducedExp reduced = reduce_exp(x);
  const Scalar tail = reduced.k * -ln2_tail(x);
  const Scalar r = reduced.r + tail;
  const Scalar small = fma(r * r, polynomial(r, coefficients::expm1), tail);
  // Where the terms cancel most, at k = 1, the inner sum is exact.
  return fma(reduced.scale, small, fma(reduced.scale, reduced.r, reduced.scale - 1));
}

/// exp(2 |x|) - 1 and exp(2 |x|) + 1, with |x| clamped so that neither overflows.
struct TanhQuotient {
  Scalar numerator;
  Scalar denominator;
};

TanhQuotient tanh_quotient(Scalar x) {
  // The tail of log(2) is left out: its effect grows with k, but tanh flattens much faster.
  const ReducedExp reduced = reduce_exp(min(normal_reach(x), abs(x + x)));
  const Scalar r = reduced.r;
  const Scalar growth = fma(r * r, polynomial(r, coefficients::expm1), r);
  return {fma(reduced.scale, growth, reduced.scale - 1), fma(reduced.scale, growth, reduced.scale + 1)};
}

}  // namespace

Scalar scaled_exp(Extended x, int power) {
  return shared("exp", {x.head, x.tail, constant_like(x.head, power)},
                [&] { return record_scaled_exp(x, power); });
}

Scalar exp(Scalar x) { return scaled_exp({x}); }

Scalar expm1(Scalar x) {
  const double reach = normal_reach(x);
  return shared("expm1", {x}, [&] {
    return where_rare(x > reach, expm1_in_reach(max(-reach, x)) | sign_of(x), [&] { return exp(x); });
  });
}

Scalar sinh(Scalar x) {
  const Scalar size = abs(x);
  const Scalar growth = expm1_in_reach(size);
  const Scalar usual = (growth + growth / (growth + 1)) * 0.5;
  return where_rare(size > normal_reach(x), usual, [&] { return scaled_exp({size}, -1); }) | sign_of(x);
}

Scalar cosh(Scalar x) {
  const Scalar half = scaled_exp({abs(x)}, -1);
  return half + 0.25 / half;
}

Scalar tanh(Scalar x) {
  const TanhQuotient quotient = tanh_quotient(x);
  return (quotient.numerator / quotient.denominator) | sign_of(x);
}

Scalar sech_squared(Scalar x) {
  const Scalar gap = 2 / tanh_quotient(x).denominator;  // 1 - |tanh(x)|
  const Scalar doubled = abs(x + x);
  return shared("sech_squared", {x}, [&] {
    return where_rare(doubled > normal_reach(x), gap * (2 - gap), [&] { return scaled_exp({-doubled}, 2); });
  });
}

}  // namespace jacana::kernels
