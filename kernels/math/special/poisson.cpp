#include "kernels/math/special/poisson.hpp"

#include "kernels/math/coefficients/elementary.hpp"
#include "kernels/math/coefficients/gamma.hpp"
#include "kernels/math/elementary/exponential.hpp"
#include "kernels/math/elementary/logarithm.hpp"
#include "kernels/math/special/gamma.hpp"
#include "kernels/math/special/series.hpp"

namespace jacana::kernels {

Scalar deviance(Scalar a, const Mean& mean) {
  // With d = x / a - 1 and s = d / (2 + d), d - log(1 + d) = s (d - s^2 P(s^2)).
  const Scalar d = mean.excess / a;
  const Scalar s = d / (2 + d);
  const Scalar near = s * fma(-(s * s), polynomial(s * s, coefficients::log_quotient), d);
  const Scalar ratio = mean.x / a;
  const Extended logarithm = extended_log(ratio);
  const Scalar far = select(ratio == 0, infinity, ((ratio - 1) - logarithm.head) - logarithm.tail);
  return a * select(abs(s) < 0.17, near, far);
}

Scalar log_poisson(Scalar a, const Mean& mean) {
  const Scalar small = fma(a, mean.logarithm, -mean.x) - log_factorial(a);
  const Scalar spread = fma(log(a) + coefficients::log_two_pi_f64[0], 0.5, stirling_remainder(a));
  return select(a < stirling_start, small, -deviance(a, mean) - spread);
}

Scalar small_shape_complement(Scalar a, Scalar log_leading, double tolerance,
                              const std::function<Scalar(Scalar)>& ratio) {
  const Scalar sum = sum_series(ratio(constant_like(a, 1)) / (a + 1), tolerance,
                                [&](Scalar k) { return ratio(k + 1) * (a + k) / (a + k + 1); });
  const Scalar growth = expm1(log_leading);
  return -fma(a * sum, growth + 1, growth);
}

}  // namespace jacana::kernels
