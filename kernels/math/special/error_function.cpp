#include "kernels/math/special/error_function.hpp"

#include <numbers>

#include "kernels/math/coefficients/error_function.hpp"
#include "kernels/math/elementary/exponential.hpp"
#include "kernels/math/elementary/logarithm.hpp"

namespace jacana::kernels {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::sqrt2;

/// 2^power exp(-x y), without the rounding of the product, which the exponential would magnify.
Scalar gaussian(Scalar x, Scalar y, int power = 0) { return scaled_exp(exact_product(-x, y), power); }

Scalar positive_erfcx(Scalar x) {
  constexpr double centre = 2.5;
  const Scalar inverse = 1 / (x + centre);
  // `min` drops the NaN that an infinite x makes.
  return polynomial(min(fma(x + x, inverse, -1), 1), coefficients::erfcx) * inverse;
}

/// exp(-x^2 / 2) / 2.
Scalar half_bell(Scalar x) { return gaussian(x, x * 0.5, -1); }

Scalar scaled_normal_tail(Scalar x) { return positive_erfcx(abs(x) * (sqrt2 / 2)); }

/// ndtr(-|x|).
Scalar normal_tail(Scalar x) { return scaled_normal_tail(x) * half_bell(x); }

/// erfinv(y), given 1 - y^2 and 1 - |y|, which may be known better than `y`.
Scalar inverse(Scalar y, Scalar one_minus_square, Scalar complement) {
  constexpr double central_reach = 6.25;
  return shared("erfinv", {y, one_minus_square, complement}, [&] {
    const Scalar w = -log(one_minus_square);
    const Scalar usual =
        y * (polynomial(w, coefficients::erfinv_numerator) / polynomial(w, coefficients::erfinv_denominator));
    return where_rare(w > central_reach, usual, [&] {
      const Scalar s = sqrt(-log(complement));
      const Scalar t = s - std::sqrt(central_reach);
      const Scalar ratio = polynomial(t, coefficients::erfinv_tail_numerator) /
                           polynomial(t, coefficients::erfinv_tail_denominator);
      return select(complement == 0, infinity, s * ratio) | sign_of(y);
    });
  });
}

Scalar ndtri_complement(Scalar p) { return 2 * min(1 - p, p); }

Scalar ndtri_over_sqrt2(Scalar p) { return inverse(fma(p, 2, -1), 4 * fma(-p, p, p), ndtri_complement(p)); }

/// factor * exp(x^2), where erfc(|x|) is `complement`.
Scalar inverse_slope(double factor, Scalar x, Scalar complement) {
  return select(complement == 0, infinity, factor * positive_erfcx(abs(x)) / complement);
}

}  // namespace

Scalar erf(Scalar x) {
  const Scalar size = min(6, abs(x));  // From there on the result rounds to 1.
  const Scalar square = size * size;
  const Scalar near = fma(size, polynomial(square, coefficients::erf), size);
  return select(size < 1, near, fma(-positive_erfcx(size), exp(-square), 1)) | sign_of(x);
}

Scalar erfc(Scalar x) {
  const Scalar tail = positive_erfcx(abs(x)) * gaussian(x, x);
  return select(x < 0, 2 - tail, tail);
}

Scalar erfcx(Scalar x) {
  const Scalar usual = positive_erfcx(abs(x));
  return where_rare(x < 0, usual, [&] { return gaussian(-x, x, 1) - usual; });
}

Scalar erfcx_ratio(Scalar n, Scalar x) {
  // The ratios obey r(k + 1) = 2 x + 2 k / r(k). That is stable upwards only for a small x.
  const Scalar doubled = x + x;
  const Scalar first = doubled - 2 * inv_sqrtpi / positive_erfcx(x);
  const Scalar upwards = x.builder->iterate(
      {first, constant_like(x, 1)}, [&](const Scalars& state) { return state[1] < n; },
      [&](const Scalars& state) { return Scalars{doubled + 2 * state[1] / state[0], state[1] + 1}; })[0];

  const Scalar far = x * x * n > by_type(x, 2, 4);
  return where_rare(far, upwards, [&] {
    // Downwards from k, the error of the start shrinks by about exp(-2 x (sqrt(2 k) - sqrt(2 n))).
    const Scalar root = by_type(x, 7, 17) / x + sqrt(n + n);
    const Scalar depth = select(far, ceil(root * root * 0.5) + by_type(x, 3, 6), 0);
    const Scalar fixed_point = -2 * depth / (x + sqrt(fma(x, x, depth + depth)));
    return x.builder->iterate(
        {fixed_point, depth}, [&](const Scalars& state) { return state[1] >= n; },
        [&](const Scalars& state) { return Scalars{state[1] / fma(state[0], 0.5, -x), state[1] - 1}; })[0];
  });
}

Scalar erf_slope(Scalar x) { return gaussian(x, x) * (2 * inv_sqrtpi); }

Scalar ndtr(Scalar x) {
  const Scalar tail = normal_tail(x);
  return select(x < 0, tail, 1 - tail);
}

Scalar log_ndtr(Scalar x) {
  const Scalar left = x < 0;
  const Scalar tail = normal_tail(x);
  const Scalar rest = 1 - tail;
  const Scalar logarithm =
      log_of_sum({select(left, scaled_normal_tail(x) * 0.5, rest), select(left, 0, (1 - rest) - tail)});
  return select(left, fma(x, x * -0.5, logarithm), logarithm);
}

Scalar normal_density(Scalar x) { return half_bell(x) * (sqrt2 * inv_sqrtpi); }

Scalar gelu(Scalar x) {
  // max(x, 0) - |x| ndtr(-|x|), with the factor that underflows last. The bound keeps out an infinity.
  const Scalar weight = min(100, abs(x)) * scaled_normal_tail(x);
  return fma(-weight, half_bell(x), max(0, x)) | sign_of(x);
}

Scalar erfinv(Scalar x) { return inverse(x, fma(-x, x, 1), 1 - abs(x)); }

Scalar ndtri(Scalar p) { return ndtri_over_sqrt2(p) * sqrt2; }

Scalar erfinv_slope(Scalar x) { return inverse_slope(0.5 / inv_sqrtpi, erfinv(x), 1 - abs(x)); }

Scalar ndtri_slope(Scalar p) {
  return inverse_slope(sqrt2 / inv_sqrtpi, ndtri_over_sqrt2(p), ndtri_complement(p));
}

}  // namespace jacana::kernels
