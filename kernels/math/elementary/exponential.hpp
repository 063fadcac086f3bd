#pragma once

#include "kernels/math/floats/floats.hpp"

namespace jacana::kernels {

Scalar exp(Scalar x);
/// 2^power * exp(x), with no overflow on the way, for |power| <= 64. The tail may be absent.
Scalar scaled_exp(Extended x, int power = 0);
Scalar expm1(Scalar x);

Scalar sinh(Scalar x);
Scalar cosh(Scalar x);
Scalar tanh(Scalar x);
/// 1 / cosh(x)^2, the slope of tanh, with which it shares most of its steps.
Scalar sech_squared(Scalar x);

}  // namespace jacana::kernels
