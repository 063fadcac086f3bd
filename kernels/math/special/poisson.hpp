#pragma once

#include "kernels/math/floats/floats.hpp"

/// What the incomplete gamma and beta functions share. All of it is for f64.
namespace jacana::kernels {

inline Scalar widened(Scalar x) { return convert(x, Type::f64); }
/// Where the sums may stop if the result is to have the type of `x`.
inline double tolerance_for(Scalar x) { return by_type(x, 0x1p-30, 0x1p-52); }

/// The mean x of a Poisson distribution, with two forms of it that the caller may know better than `x`
/// itself.
struct Mean {
  Scalar x;
  Scalar excess;  ///< x - a.
  Scalar logarithm;
};

/// x - a - a log(x / a), which does not cancel near x = a.
Scalar deviance(Scalar a, const Mean& mean);
/// log(x^a exp(-x) / a!).
Scalar log_poisson(Scalar a, const Mean& mean);

/// 1 - exp(log_leading) (1 + a t(1) / (a + 1) + a t(2) / (a + 2) + ...), where t(k) = t(k - 1) ratio(k) and
/// t(0) = 1. For a small `a` both functions have this form, and a plain difference from 1 would cancel.
Scalar small_shape_complement(Scalar a, Scalar log_leading, double tolerance,
                              const std::function<Scalar(Scalar k)>& ratio);

}  // namespace jacana::kernels
