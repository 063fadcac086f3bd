#pragma once

#include "kernels/math/floats/floats.hpp"

/// The error function, the normal distribution, and their inverses and slopes.
namespace jacana::kernels {

Scalar erf(Scalar x);
Scalar erfc(Scalar x);
/// exp(x^2) erfc(x).
Scalar erfcx(Scalar x);
/// Derivative number `n` of erfcx over the one before it, for n >= 1 and x >= 0, where recurrences cancel.
Scalar erfcx_ratio(Scalar n, Scalar x);
/// 2 exp(-x^2) / sqrt(pi).
Scalar erf_slope(Scalar x);

Scalar ndtr(Scalar x);
Scalar log_ndtr(Scalar x);
Scalar normal_density(Scalar x);
/// x ndtr(x).
Scalar gelu(Scalar x);

Scalar erfinv(Scalar x);
Scalar ndtri(Scalar p);
/// These two avoid the exponential of a square, which would magnify the error of the inverse.
Scalar erfinv_slope(Scalar x);
Scalar ndtri_slope(Scalar p);

}  // namespace jacana::kernels
