#include "kernels/math/special/bessel.hpp"

#include <numbers>

#include "kernels/math/coefficients/bessel.hpp"
#include "kernels/math/elementary/exponential.hpp"
#include "kernels/math/elementary/power.hpp"
#include "kernels/math/special/series.hpp"

namespace jacana::kernels {
namespace {

constexpr double asymptotic_start = 10;
/// All that grows like exp(x) has overflowed here.
constexpr double beyond_overflow = 1000;

/// A function of |x|: its own value below `asymptotic_start`, and above it that value times exp(-|x|).
struct Pieces {
  Scalar size;
  Scalar near;
  Scalar far;

  Scalar scaled() const {
    return select(size < asymptotic_start, near * exp(-min(asymptotic_start, size)), far);
  }

  Scalar unscaled() const {
    // The exponential overflows a little before the product does.
    constexpr int headroom = 8;
    const Scalar grown = far * scaled_exp({size}, -headroom) * (1 << headroom);
    return select(size < asymptotic_start, near, select(size > beyond_overflow, infinity, grown));
  }
};

Scalar asymptotic(Scalar size, const Coefficients& series) {
  return polynomial(1 / size, series) / sqrt(size);
}

Pieces order_zero(Scalar x) {
  const Scalar size = abs(x);
  return {size, fma(x * x, polynomial(x * x, coefficients::i0), 1), asymptotic(size, coefficients::i0_far)};
}

/// i1(x) / x, below `asymptotic_start`.
Scalar near_quotient(Scalar x) { return fma(x * x, polynomial(x * x, coefficients::i1), 0.5); }

Pieces order_one(Scalar x) {
  const Scalar size = abs(x);
  return {size, size * near_quotient(x), asymptotic(size, coefficients::i1_far)};
}

/// i1(x) / x.
Pieces quotient(Scalar x) {
  const Scalar size = abs(x);
  return {size, near_quotient(x), order_one(x).far * (1 / size)};
}

/// i1(|x|) - i0(x), which for a large x has a series of its own.
Pieces difference(Scalar x) {
  const Scalar size = abs(x);
  return {size, order_one(x).near - order_zero(x).near,
          asymptotic(size, coefficients::i0e_slope_far) * (1 / size)};
}

/// (1/2) (3/2) ... (n - 1/2), divided by n! if `over_factorial`.
Scalar rising_half(Scalar n, bool over_factorial) {
  const auto step = [&](const Scalars& state) {
    const Scalar k = state[1] + 1;
    return Scalars{state[0] * (over_factorial ? (k - 0.5) / k : k - 0.5), k};
  };
  const auto unfinished = [&](const Scalars& state) { return state[1] < n; };
  return n.builder->iterate({constant_like(n, 1), constant_like(n, 0)}, unfinished, step)[0];
}

}  // namespace

Scalar i0(Scalar x) { return order_zero(x).unscaled(); }

Scalar i1(Scalar x) { return order_one(x).unscaled() | sign_of(x); }

Scalar i0e(Scalar x) { return order_zero(x).scaled(); }

Scalar i1e(Scalar x) { return order_one(x).scaled() | sign_of(x); }

Scalar i1_slope(Scalar x) {
  const Pieces zero = order_zero(x);
  const Pieces one = quotient(x);
  return Pieces{zero.size, zero.near - one.near, zero.far - one.far}.unscaled();
}

Scalar i0e_slope(Scalar x) { return select(x == 0, 0, difference(x).scaled() ^ sign_of(x)); }

Scalar i1e_slope(Scalar x) { return -difference(x).scaled() - quotient(x).scaled(); }

Scalar i0_derivative(Scalar n, Scalar x) {
  // The power series, differentiated term by term: x^m / m! times (1/2) ... (k - 1/2) / k!, for 2 k = m + n.
  const Scalar first = ceil(n * 0.5);
  const Scalar lowest_power = first + first - n;
  const Scalar size = min(beyond_overflow, abs(x));
  const Scalar square = size * size;
  const Scalar leading = rising_half(first, true) * select(is_odd(n), size, 1);
  const Scalar sum = sum_series(leading, format_of(x).epsilon(), [&](Scalar j) {
    const Scalar m = fma(j, 2, lowest_power);
    return square * (first + j - 0.5) / ((first + j) * fma(m, m, -m));
  });
  return select(is_odd(n), sum | sign_of(x), sum);
}

Scalar i0e_derivative(Scalar n, Scalar x) {
  // The size is 2^n (1/2) ... (n - 1/2) / n! times Kummer's function M(n + 1/2, n + 1, -2 x).
  const double epsilon = format_of(x).epsilon();
  const Scalar start = fma(n, by_type(x, 1, 2), by_type(x, 12, 22));
  const Scalar near = x < start;
  const Scalar z = 2 * min(start, x);
  const Scalar convergent = sum_series(select(near, rising_half(n, true) * power_of_two(n), 0), epsilon,
                                       [&](Scalar k) { return z * (k - 0.5) / ((n + k) * k); });
  const Scalar half_inverse = 0.5 / max(start, x);
  const Scalar divergent =
      sum_series(select(near, 0, rising_half(n, false) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2)),
                 epsilon, [&](Scalar k) { return min((n + k - 0.5) * (k - 0.5) * half_inverse / k, 0.9); });
  const Scalar size = select(near, convergent * exp(-z), divergent * pow(x, -0.5 - n));
  return select(is_odd(n), -size, size);
}

}  // namespace jacana::kernels
