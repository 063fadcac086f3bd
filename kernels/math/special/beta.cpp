#include <numbers>

#include "kernels/math/coefficients/gamma.hpp"
#include "kernels/math/elementary/logarithm.hpp"
#include "kernels/math/elementary/trigonometric.hpp"
#include "kernels/math/special/gamma.hpp"
#include "kernels/math/special/zeta.hpp"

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

/// trigamma(a) - trigamma(a + b), in the same way.
Scalar trigamma_fall(Scalar a, Scalar b) {
  const auto unfinished = [](const Scalars& state) { return state[0] < stirling_start; };
  const auto step = [&](const Scalars& state) {
    const Scalar near = 1 / state[0];
    const Scalar far = 1 / (state[0] + b);
    return Scalars{state[0] + 1, fma(b * far * near, near + far, state[1])};
  };
  const Scalars shifted = a.builder->iterate({a, constant_like(a, 0)}, unfinished, step);
  const Scalar near = 1 / shifted[0];
  const Scalar far = 1 / (shifted[0] + b);
  const Scalar square = near * near;
  const Scalar series = divided_difference(square, far * far, coefficients::trigamma_far.of(a.type));
  const Scalar leading = fma(polynomial(square, coefficients::trigamma_far), square, 1);
  return fma(b * far * near, fma(fma(series, far, 0.5), near + far, leading), shifted[1]);
}

/// For arguments that are not negative.
Scalar positive_betaln(Scalar a, Scalar b) {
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
  return select(large < stirling_start, of_small + (gammaln(large) - gammaln(sum)), far);
}

/// x less the nearest whole number.
Scalar off_whole(Scalar x) { return x - round(x); }

/// The same for a + b. Left of zero, rounding that sum would move it against the poles.
Scalar sum_off_whole(Scalar a, Scalar b) {
  const Extended sum = exact_sum(off_whole(a), off_whole(b));
  return off_whole(sum.head) + sum.tail;
}

/// sin(pi x) / pi, for |x| <= 1/2. It keeps the digits of a subnormal x.
Scalar reduced_sine(Scalar x) {
  return select(abs(x) < format_of(x).epsilon(), x, sincos_pi(x).sin * std::numbers::inv_pi);
}

/// Two positive arguments p and q, and the sign and offset that take betaln(p, q) to betaln(small, large).
Scalars reflected_arguments(Scalar small, Scalar large) {
  const Scalar sum = small + large;
  const auto log_sine = [](Scalar x) { return log(abs(reduced_sine(x))); };
  const Scalar of_small = log_sine(off_whole(small));
  const Scalar of_sum = log_sine(sum_off_whole(small, large));
  // Poles of both gamma(small) and gamma(sum) leave a finite ratio.
  const Scalar ratio = select(is_whole(small) & is_whole(large), 0, of_sum - of_small);
  const Scalar both = large <= 0;
  const Scalar kept = ~both & (sum <= 0);
  const Scalar others = select(both, of_sum - log_sine(off_whole(large)), 0) - of_small;
  return {select(kept, large, 1 - small), select(kept, 1 - sum, select(both, 1 - large, sum)),
          select(kept, constant_like(sum, 1), -1),
          select(kept, ratio, others - log(select(both, 1 - sum, large)))};
}

}  // namespace

Scalar betaln(Scalar a, Scalar b) {
  const Scalar small = select(a < b, a, b);
  const Scalar large = select(a < b, b, a);
  const Scalar sum = a + b;
  const Scalars positive = a.builder->where_rare(small < 0, {a, b, constant_like(a, 1), constant_like(a, 0)},
                                                 [&] { return reflected_arguments(small, large); });
  const Scalar usual = fma(positive[2], positive_betaln(positive[0], positive[1]), positive[3]);
  return where_rare((small <= 0) | (large == infinity), usual, [&] {
    const auto is_pole = [](Scalar x) { return (x <= 0) & is_whole(x); };
    const Scalar cancels = (large > 0) & is_whole(large) & (sum <= 0);
    const Scalar at_pole = (is_pole(small) & ~cancels) | is_pole(large);
    const Scalar value = select(at_pole, infinity, select(large == infinity, (-small) * infinity, usual));
    return select(is_nan(sum) | (small == -infinity), not_a_number, value);
  });
}

Scalar betaln_slope(Scalar a, Scalar b) {
  const Scalar ordinary = (a > 0) & (b >= 0) & (b < infinity);
  const Scalar usual = -digamma_rise(select(ordinary, a, stirling_start), b);
  return where_rare(~ordinary, usual, [&] {
    // digamma(x) is digamma(1 - x) - pi cot(pi x). The two parts are subtracted apart.
    const Scalar sum = a + b;
    const Scalar from = select(a > 0, a, 1 - a);
    const Scalar to = select(sum > 0, sum, 1 - sum);
    const Scalar gap = select((a > 0) ^ (sum > 0), to - from, select(a > 0, b, -b));
    const Scalar rise = digamma_rise(min(from, to), abs(gap)) ^ sign_of(gap);
    const Scalar own = off_whole(a);
    const Scalar other = sum_off_whole(a, b);
    const auto cotangent = [](Scalar x) { return sincos_pi(x).cos / reduced_sine(x); };
    const Scalar both = reduced_sine(off_whole(b)) / reduced_sine(other) / reduced_sine(own);
    // Each whole number that was taken off has flipped the sign of a sine.
    const Scalar flipped = is_odd(round(other - own - off_whole(b)));
    const Scalar waves = select((a <= 0) & (sum <= 0), select(flipped, both, -both),
                                select(sum > 0, 0, cotangent(other)) - select(a > 0, 0, cotangent(own)));
    const Scalar at_pole = ((a <= 0) & (own == 0)) | ((sum <= 0) & (other == 0));
    const Scalar endless = select((a == infinity) & is_finite(b), 0, digamma(a) - digamma(sum));
    return select(is_finite(a) & is_finite(b), select(at_pole, not_a_number, waves - rise), endless);
  });
}

Scalar polygamma_of_sum(Scalar n, Scalar a, Scalar b) {
  const Scalar sum = a + b;
  return where_rare((n != 1) | (sum < 0), trigamma(sum), [&] {
    // By the recurrence, from the point near zero that stands to the poles as the exact sum does.
    const Scalar left = (sum < 0) & is_finite(sum);
    const Scalar start = select(left, sum_off_whole(a, b), sum);
    return polygamma(n, start) + select(left, polygamma_fall(n, 1 - start, round(start - sum)), 0);
  });
}

Scalar polygamma_drop(Scalar n, Scalar a, Scalar b) {
  const Scalar sum = a + b;
  const Scalar ordinary = (n == 1) & (a > 0) & (b > 0) & (b < infinity);
  return where_rare(~ordinary, trigamma_fall(select(ordinary, a, stirling_start), b), [&] {
    const auto drop = [&](Scalar from, Scalar to, Scalar gap) {
      return polygamma_fall(n, min(from, to), abs(gap)) ^ sign_of(gap);
    };
    const Scalar left = a < 0;
    const Scalar smooth = drop(select(left, 1 - a, a), select(left, 1 - sum, sum), select(left, -b, b));
    const Scalar size = where_rare(left, smooth, [&] {
      // As in `polygamma`: the terms on both sides of zero, without end, less those left of the argument.
      const Scalar own = off_whole(a);
      const Scalar other = sum_off_whole(a, b);
      const auto right_of = [](Scalar x) { return select(x < 0, 1 + x, x); };
      const Scalar apart = right_of(other) - right_of(own);
      const Scalar gap = select(abs(apart - off_whole(b)) < 0.5, off_whole(b), apart);
      const Scalar rightward = drop(right_of(own), right_of(other), gap);
      const Scalar leftward = drop(right_of(-own), right_of(-other), -gap);
      return select(is_odd(n), (rightward + leftward) - smooth, (rightward - leftward) + smooth);
    });
    const Scalar among_poles = left & (sum < 0) & ~is_whole(a) & (sum_off_whole(a, b) != 0);
    const Scalar one_side = (among_poles | ((a > 0) & (sum > 0))) & is_finite(sum);
    return where_rare(~one_side, select(is_odd(n), size, -size),
                      [&] { return polygamma(n, a) - polygamma_of_sum(n, a, b); });
  });
}

}  // namespace jacana::kernels
