#include "kernels/coefficients/gamma.hpp"
#include "kernels/logarithm.hpp"
#include "kernels/special/gamma.hpp"

namespace jacana::kernels {
namespace {

/// (u P(u) - v P(v)) / (u - v).
Scalar divided_difference(Scalar u, Scalar v, std::span<const double> coefficients) {
  Scalar at_u = constant_like(u, coefficients.back());
  Scalar difference = at_u;
  for (std::size_t i = coefficients.size() - 1; i-- > 0;) {
    at_u = fma(at_u, u, coefficients[i]);
    difference = fma(difference, v, at_u);
  }
  return difference;
}

/// For positive arguments: the recurrence takes `a` to where the series holds, term by term as a difference.
Scalar digamma_rise(Scalar a, Scalar b) {
  const auto unfinished = [](const Scalars& state) { return state[0] < stirling_start; };
  const auto step = [&](const Scalars& state) {
    return Scalars{state[0] + 1, state[1] + b / (state[0] + b) / state[0]};
  };
  const Scalars shifted = a.builder->iterate({a, constant_like(a, 0)}, unfinished, step);
  const Scalar ratio = b / shifted[0];
  const Scalar near = 1 / shifted[0];
  const Scalar far = 1 / (shifted[0] + b);
  const Scalar series = divided_difference(near * near, far * far, coefficients::digamma_far.of(a.type));
  return shifted[1] + fma(ratio * far, fma(series, near + far, 0.5), log1p(ratio));
}

}  // namespace

Scalar betaln(Scalar a, Scalar b) {
  const Scalar small = select(a < b, a, b);
  const Scalar large = select(a < b, b, a);
  const Scalar sum = a + b;
  const Scalar of_small = gammaln(small);

  // Stirling's series for the large argument and the sum, with the terms that cancel taken out.
  const Scalar ratio = small / large;
  const Scalar growth = log1p(ratio);
  const Scalar common = fma(0.5 - large, growth, stirling_remainder(large) - stirling_remainder(sum));
  const Scalar log_sum = log(large) + growth;
  const Scalar one_large = of_small + fma(small, 1 - log_sum, common);
  const Scalar both_large = fma(small - 0.5, log(ratio) - growth, common) +
                            fma(coefficients::log_two_pi_f64[0] - log_sum, 0.5, stirling_remainder(small));
  const Scalar far = select(small < stirling_start, one_large, both_large);

  const Scalar near = of_small + (gammaln(large) - gammaln(sum));
  const Scalar usual = select(min(large, sum) < stirling_start, near, far);
  return where_rare(is_inf(of_small) | (large == infinity), usual, [&] {
    // Poles of both gamma(small) and gamma(sum) leave a finite ratio if `large` is a positive whole number.
    const Scalar at_pole = (small <= 0) & is_whole(small);
    const Scalar cancels = (large > 0) & is_whole(large) & (sum <= 0);
    const Scalar finite = gammaln(large) + (gammaln(1 - sum) - gammaln(1 - small));
    const Scalar without_pole = select(large == infinity, (-small) * infinity, usual);
    const Scalar value = select(at_pole, select(cancels, finite, infinity), without_pole);
    return select(is_nan(sum) | (small == -infinity), not_a_number, value);
  });
}

Scalar betaln_slope(Scalar a, Scalar b) {
  const Scalar ordinary = (a > 0) & (b >= 0) & (b < infinity);
  const Scalar usual = -digamma_rise(select(ordinary, a, stirling_start), b);
  return where_rare(~ordinary, usual,
                    [&] { return select((a == infinity) & is_finite(b), 0, digamma(a) - digamma(a + b)); });
}

}  // namespace jacana::kernels
