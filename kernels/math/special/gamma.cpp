#include "kernels/math/special/gamma.hpp"

#include <numbers>

#include "kernels/math/coefficients/gamma.hpp"
#include "kernels/math/elementary/exponential.hpp"
#include "kernels/math/elementary/logarithm.hpp"
#include "kernels/math/elementary/trigonometric.hpp"

// Below `stirling_start` each function is one ratio of polynomials with its roots and poles taken out, and
// above it an asymptotic series. Lanes on both sides cost the same as lanes on one, and share a division.
namespace jacana::kernels {
namespace {

using std::numbers::pi;

double half_log_two_pi() { return coefficients::log_two_pi_f64[0] / 2; }

/// Beyond this, gamma(x) overflows and gamma(-x) underflows.
double gamma_reach(Scalar x) { return by_type(x, 50, 200); }

Scalar positive_gammaln(Scalar x) {
  const Scalar logarithm = log(x);
  const Scalar near = x < stirling_start;
  const Scalar below_one = x < 1;
  const Scalar v = select(below_one, x, x - 1);
  const Scalar quotient = select(near, polynomial(v, coefficients::log_factorial_numerator), 1) /
                          select(near, polynomial(v, coefficients::log_factorial_denominator), x);
  const Scalar rational = fma(fma(v, v, -v), quotient, select(below_one, -logarithm, 0));
  const Scalar series =
      fma(polynomial(quotient * quotient, coefficients::stirling), quotient, half_log_two_pi() - 0.5);
  return select(near, rational, fma(x - 0.5, logarithm - 1, series));
}

/// For 0 <= x <= `stirling_start`, by the recurrence, whose factors are all exact.
Scalar small_gamma(Scalar x) {
  const Scalar f = x - floor(x);
  Scalar product = max(1, x - 1);
  for (int k = 2; k < stirling_start; ++k) product = product * max(1, x - k);
  return product / (fma(fma(-f, f, f), polynomial(f, coefficients::inverse_factorial), 1) * min(1, x));
}

Extended extended_stirling(Scalar x) {
  const Extended product = extended_product(x - 0.5, extended_log(x));
  const Extended leading = exact_ordered_sum(product.head, -x);
  const Extended sum = exact_ordered_sum(leading.head, stirling_remainder(x) + half_log_two_pi());
  return {sum.head, sum.tail + (leading.tail + product.tail)};
}

/// `logarithm` is log(x).
Scalar positive_digamma(Scalar x, Scalar logarithm) {
  const auto root = coefficients::digamma_root.of(x.type);
  const Scalar near = x < stirling_start;
  const Scalar top = ((x - root[0]) - root[1]) * polynomial(x, coefficients::digamma_numerator);
  const Scalar bottom = x * polynomial(x, coefficients::digamma_denominator);
  const Scalar quotient = select(near, top, -1) / select(near, bottom, x);
  const Scalar series = fma(polynomial(quotient * quotient, coefficients::digamma_far), -quotient, 0.5);
  return select(near, quotient, fma(series, quotient, logarithm));
}

}  // namespace

Scalar log_factorial(Scalar x) {
  return fma(x, x, -x) * (polynomial(x, coefficients::log_factorial_numerator) /
                          polynomial(x, coefficients::log_factorial_denominator));
}

Scalar stirling_remainder(Scalar x) {
  const Scalar inverse = 1 / x;
  return polynomial(inverse * inverse, coefficients::stirling) * inverse;
}

Extended extended_gammaln(Scalar x) {
  const Scalar near = x < stirling_start;
  const Extended small = extended_log(small_gamma(x));
  const Extended large = extended_stirling(x);
  return {select(near, small.head, large.head), select(near, small.tail, large.tail)};
}

Scalar gamma(Scalar x) {
  return shared("gamma", {x}, [&] {
    const Scalar size = abs(x);
    const Scalar near = size < stirling_start;
    const Scalar small = small_gamma(size);
    const Extended logarithm = extended_stirling(max(stirling_start, min(gamma_reach(x), size)));
    const Scalar large = scaled_exp(logarithm);
    // Rounding makes exact the factorials whose error is below a half.
    const Scalar usual = select(near, small, select(is_whole(x), round(large), large)) | sign_of(x);
    return where_rare(x < -format_of(x).epsilon() / 4, usual, [&] {
      constexpr int headroom = 48;
      const Scalar factor = pi / (size * sincos_pi(x).sin);
      const Scalar inverse = scaled_exp({-logarithm.head, -logarithm.tail}, headroom);
      const Scalar value = select(near, factor / small, factor * inverse * std::ldexp(1.0, -headroom));
      return select(is_whole(x), not_a_number, value);
    });
  });
}

Scalar gammaln(Scalar x) {
  return shared("gammaln", {x}, [&] {
    const Scalar size = abs(x);
    const Scalar usual = positive_gammaln(size);
    return where_rare(x < -format_of(x).epsilon(), usual, [&] {
      // The logarithms of the reflection formula cancel near the roots, which all lie above this.
      const Scalar among_roots = x > -24;
      const Scalar logarithm = log(abs(select(among_roots, gamma(x), pi / (size * sincos_pi(x).sin))));
      return select(is_whole(x), infinity, select(among_roots, logarithm, logarithm - usual));
    });
  });
}

Scalar digamma(Scalar x) {
  return shared("digamma", {x}, [&] {
    // The ratio holds a little way left of zero too. The logarithm is the one that gammaln takes.
    const Scalar usual = positive_digamma(x, log(abs(x)));
    return where_rare(x < -format_of(x).epsilon(), usual, [&] {
      const Scalar mirrored = 1 - x;
      const SineAndCosine wave = sincos_pi(x);
      const Scalar value = fma(wave.cos / wave.sin, -pi, positive_digamma(mirrored, log(mirrored)));
      return select(is_whole(x), not_a_number, value);
    });
  });
}

Scalar trigamma(Scalar x) {
  return shared("trigamma", {x}, [&] {
    const Scalar mirrored = select(x < 0, 1 - x, x);
    const Scalar inverse = 1 / mirrored;
    const Scalar square = inverse * inverse;
    const Scalar ratio = polynomial(mirrored, coefficients::trigamma_numerator) /
                         polynomial(mirrored, coefficients::trigamma_denominator);
    const Scalar series = fma(polynomial(square, coefficients::trigamma_far), inverse, 0.5);
    const Scalar usual =
        select(mirrored < stirling_start, fma(inverse, inverse, ratio), fma(series, square, inverse));
    return where_rare(x < 0, usual, [&] {
      const Scalar poles = pi / sincos_pi(x).sin;
      return fma(poles, poles, -usual);
    });
  });
}

}  // namespace jacana::kernels
