#include <numbers>

#include "kernels/math/coefficients/gamma.hpp"
#include "kernels/math/elementary/exponential.hpp"
#include "kernels/math/elementary/logarithm.hpp"
#include "kernels/math/special/error_function.hpp"
#include "kernels/math/special/gamma.hpp"
#include "kernels/math/special/incomplete.hpp"
#include "kernels/math/special/poisson.hpp"
#include "kernels/math/special/series.hpp"

namespace jacana::kernels {
namespace {

Mean mean_at(Scalar a, Scalar x) { return {x, x - a, log(x)}; }

Scalar is_interior(Scalar a, Scalar x) { return (a > 0) & (a < infinity) & (x > 0) & (x < infinity); }

/// Whether an edge has a limit: the two arguments pull apart if both are zero or both infinite.
Scalar has_limit(Scalar a, Scalar x) { return (a >= 0) & (x >= 0) & (a != x); }

/// The smaller tail by Temme's uniform expansion, for a large `a` and x near it, where sums would be long.
Scalar uniform_tail(Scalar a, Scalar x) {
  const Scalar exponent = deviance(a, mean_at(a, x));
  const Scalar side = sign_of(x - a);
  const Scalar eta = sqrt(2 * exponent / a) | side;
  const Scalar inverse = 1 / a;
  Scalar series = polynomial(eta, coefficients::uniform.back());
  for (std::size_t k = coefficients::uniform.size() - 1; k-- > 0;) {
    series = fma(series, inverse, polynomial(eta, coefficients::uniform[k]));
  }
  const Scalar correction = series * sqrt(inverse * (std::numbers::inv_pi / 2));
  return exp(-exponent) * fma(erfcx(sqrt(exponent)), 0.5, correction ^ side);
}

/// The lower and the upper function. Each lane takes one method; NaN keeps it out of the others' loops.
Scalars record_tails(Scalar a, Scalar x, double tolerance) {
  const Scalar interior = is_interior(a, x);
  const Scalar central = (a >= 100) & (abs(x - a) < 0.3 * a);
  const Scalar left = x < max(a, 1.5);
  const Scalar summed = interior & ~central;
  const Scalar weight = exp(log_poisson(a, mean_at(a, x)));

  const Scalar series = sum_series(select(summed & left, constant_like(x, 1), not_a_number), tolerance,
                                   [&](Scalar k) { return x / (a + k); });
  const Scalar gap = select(summed & ~left, x - a + 1, not_a_number);
  const Scalar fraction =
      continued_fraction(gap, tolerance, [&](Scalar k) { return Convergent{k * (a - k), fma(k, 2, gap)}; });
  const Scalar tail = where_rare(central, mul_or_zero(weight, select(left, series, a / fraction)),
                                 [&] { return uniform_tail(a, x); });

  const Scalar lower = select(left, min(1, tail), 1 - tail);
  const Scalar small_shape = summed & left & (a < 0.5);
  const Scalar upper = where_rare(small_shape, select(left, 1 - tail, tail), [&] {
    const Scalar step = select(small_shape, -x, not_a_number);
    return small_shape_complement(a, fma(a, log(x), -log_factorial(a)), tolerance,
                                  [&](Scalar k) { return step / k; });
  });
  const Scalar edge = select(has_limit(a, x), select(x < a, constant_like(x, 0), 1), not_a_number);
  return {select(interior, lower, edge), select(interior, upper, 1 - edge)};
}

Scalars tails(Scalar a, Scalar x) {
  return a.builder->shared("gammainc", {a, x},
                           [&] { return record_tails(widened(a), widened(x), tolerance_for(x)); });
}

Scalar wide_density(Scalar a, Scalar x) {
  const Scalar usual = exp(log_poisson(a, mean_at(a, x)) + (log(a) - log(x)));
  const Scalar at_zero = select(a < 1, infinity, select(a == 1, a, 0));
  const Scalar edge = select(has_limit(a, x), select(x == 0, at_zero, 0), not_a_number);
  return select(is_interior(a, x), usual, edge);
}

}  // namespace

Scalar gammainc(Scalar a, Scalar x) { return convert(tails(a, x)[0], x.type); }

Scalar gammaincc(Scalar a, Scalar x) { return convert(tails(a, x)[1], x.type); }

Scalar gamma_density(Scalar a, Scalar x) { return convert(wide_density(widened(a), widened(x)), x.type); }

}  // namespace jacana::kernels
