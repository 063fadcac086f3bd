#include "kernels/math/special/zeta.hpp"

#include <numbers>

#include "kernels/math/coefficients/gamma.hpp"
#include "kernels/math/elementary/exponential.hpp"
#include "kernels/math/elementary/logarithm.hpp"
#include "kernels/math/elementary/trigonometric.hpp"
#include "kernels/math/special/gamma.hpp"

namespace jacana::kernels {
namespace {

/// The terms exp(log_factor) w^-s. A factor inside the exponential cannot overflow or underflow early.
struct Series {
  Scalar s;
  Scalar excess;  ///< s - 1, which may be known better than `s`.
  Extended log_factor;
  /// If present, each term is less the one that is this much further on.
  Scalar gap;

  Scalar power(Scalar w, Scalar exponent) const {
    return scaled_exp(extended_sum(log_factor, extended_product(-exponent, extended_log(w))));
  }
  /// `x`, which is proportional to w^-exponent, less what it is at w + gap.
  Scalar net(Scalar x, Scalar w, Scalar exponent) const {
    return gap ? x * -expm1(-exponent * log1p(gap / w)) : x;
  }
};

/// The terms from `w` on, by the formula of Euler and Maclaurin.
Scalar remainder_from(const Series& series, Scalar w) {
  const auto bernoulli = coefficients::euler_maclaurin.of(w.type);
  const Scalar inverse = 1 / w;
  const auto rising = [&](int k) { return (series.s + k) * inverse; };
  const auto net = [&](double coefficient, int k) {
    return series.net(constant_like(w, coefficient), w, series.s + k);
  };
  const auto count = static_cast<int>(bernoulli.size());
  Scalar sum = net(bernoulli.back(), (2 * count) - 1);
  for (int k = count - 1; k > 0; --k) {
    sum = fma(sum, rising(2 * k - 1) * rising(2 * k), net(bernoulli[k - 1], (2 * k) - 1));
  }
  const Scalar integral = series.net(1 / series.excess, w, series.excess);
  return series.power(w, series.excess) * fma(fma(sum, rising(0), net(0.5, 0)), inverse, integral);
}

/// For q > 0. Adds terms until the rest is negligible or `remainder_from` is accurate: 40 at most.
Scalar sum_from(const Series& series, Scalar q) {
  const double terms = static_cast<double>(coefficients::euler_maclaurin.of(q.type).size());
  const Scalar start = (series.s + terms) * 0.8;
  const Scalar limit = min(start, q + 64);
  const Scalar tolerance = abs(series.excess) * (format_of(q).epsilon() / 4);
  const auto unfinished = [&](const Scalars& state) {
    const Scalar w = state[0];
    return (w < limit) & (state[2] * w > state[1] * tolerance);
  };
  const auto step = [&](const Scalars& state) {
    const Scalar term = series.net(series.power(state[0], series.s), state[0], series.s);
    return Scalars{state[0] + 1, state[1] + term, term};
  };
  const Scalars last = q.builder->iterate(
      {select(q > 0, q, not_a_number), constant_like(q, 0), constant_like(q, infinity)}, unfinished, step);
  return select(last[0] < start, last[1], last[1] + remainder_from(series, last[0]));
}

/// For any q, if s is whole where q is negative.
Scalar reflected_sum_from(const Series& series, Scalar q) {
  const Scalar usual = sum_from(series, select(q < 0, 1 - q, q));
  return where_rare(q <= 0, usual, [&] {
    // The terms on both sides of zero, without end, less those left of q.
    const Scalar right = sum_from(series, q - floor(q));
    const Scalar left = sum_from(series, ceil(q) - q);
    const Scalar value = select(is_odd(series.s), (right - left) + usual, right + (left - usual));
    const Scalar at_pole = select(is_nan(series.s + (q - q)), not_a_number, constant_like(q, infinity));
    return select(is_whole(q), at_pole, select(is_whole(series.s), value, not_a_number));
  });
}

/// Keeps s log(1) from being NaN.
Scalar finite_exponent(Scalar s) { return min(1e30, s); }

}  // namespace

Scalar riemann_zeta(Scalar s) {
  const Scalar zero = constant_like(s, 0);
  // zeta(s) = (2 pi)^s gamma(-s) zeta(1 - s) (-s) sin(pi s / 2) / pi.
  const Scalar reflected = s < -1.0 / 64;
  const Scalars factors = s.builder->where_rare(reflected, {zero, zero, constant_like(s, 1)}, [&] {
    const auto parts = coefficients::log_two_pi.of(s.type);
    const Extended log_two_pi = {constant_like(s, parts[0]), constant_like(s, parts[1])};
    const Scalar wave = s * sincos_pi(s * 0.5).sin * -std::numbers::inv_pi;
    const Extended growth = extended_sum(extended_gammaln(-s), extended_product(s, log_two_pi));
    const Extended logarithm = extended_sum(growth, extended_log(abs(wave)));
    return Scalars{logarithm.head, logarithm.tail, wave};
  });
  const Scalar exponent = finite_exponent(select(reflected, 1 - s, s));
  const Series series{exponent, select(reflected, -s, exponent - 1), {factors[0], factors[1]}};
  const Scalar sum = sum_from(series, constant_like(s, 1));
  const Scalar wave = factors[2];
  return select(s == 0, -0.5, select(abs(wave) > 0, sum ^ sign_of(wave), abs(wave)));
}

Scalar hurwitz_zeta(Scalar s, Scalar q) {
  const Scalar exponent = finite_exponent(select(s < 1, not_a_number, s));
  const Scalar zero = constant_like(s, 0);
  const Scalar sum = reflected_sum_from({exponent, exponent - 1, {zero, zero}}, q);
  return select((s == 1) & (q == q), infinity, sum);
}

Scalar polygamma(Scalar n, Scalar x) {
  const Scalar order = select((n >= 0) & (n - floor(n) == 0), n, not_a_number);
  const Scalar size = reflected_sum_from({order + 1, order, extended_gammaln(order + 1)}, x);
  return where_rare(n == 0, select(is_odd(order), size, -size), [&] { return digamma(x); });
}

Scalar polygamma_fall(Scalar n, Scalar x, Scalar gap) {
  return sum_from({n + 1, n, extended_gammaln(n + 1), gap}, x);
}

}  // namespace jacana::kernels
