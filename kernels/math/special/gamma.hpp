#pragma once

#include "kernels/math/floats/floats.hpp"

/// The gamma function and its logarithmic derivatives. Poles follow SciPy.
namespace jacana::kernels {

/// From here on, the asymptotic series are accurate.
inline constexpr double stirling_start = 8;

Scalar gamma(Scalar x);
/// log |gamma(x)|.
Scalar gammaln(Scalar x);
Scalar digamma(Scalar x);
Scalar trigamma(Scalar x);

/// gammaln(x) for x > 0, with an absolute error of a few roundings of 1 wherever its exponential is finite.
Extended extended_gammaln(Scalar x);
/// gammaln(1 + x) for x in [0, `stirling_start`], accurate near 0 too.
Scalar log_factorial(Scalar x);
/// gammaln(x) - ((x - 1/2) log(x) - x + log(2 pi) / 2), for x >= `stirling_start`.
Scalar stirling_remainder(Scalar x);

/// log |beta(a, b)|, with no cancellation when an argument is large.
Scalar betaln(Scalar a, Scalar b);
/// digamma(a) - digamma(a + b), its slope in `a`, with no cancellation when `b` is small.
Scalar betaln_slope(Scalar a, Scalar b);
/// polygamma(n, a + b) for n >= 1, without rounding that sum among the poles.
Scalar polygamma_of_sum(Scalar n, Scalar a, Scalar b);
/// polygamma(n, a) - polygamma(n, a + b) for n >= 1, with no cancellation when `b` is small.
Scalar polygamma_drop(Scalar n, Scalar a, Scalar b);

}  // namespace jacana::kernels
