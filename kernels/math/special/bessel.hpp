#pragma once

#include "kernels/math/floats/floats.hpp"

/// Modified Bessel functions of the first kind. A final `e` means the factor exp(-|x|).
namespace jacana::kernels {

Scalar i0(Scalar x);
Scalar i1(Scalar x);
Scalar i0e(Scalar x);
Scalar i1e(Scalar x);

/// The first derivatives, which are quick. At 0, that of `i0e` is 0.
Scalar i1_slope(Scalar x);
Scalar i0e_slope(Scalar x);
Scalar i1e_slope(Scalar x);

/// Derivative number `n`, from 1 to 30, by series that do not cancel. The second is for x >= 0.
Scalar i0_derivative(Scalar n, Scalar x);
Scalar i0e_derivative(Scalar n, Scalar x);

}  // namespace jacana::kernels
