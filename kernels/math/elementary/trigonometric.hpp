#pragma once

#include "kernels/math/floats/floats.hpp"

namespace jacana::kernels {

/// Accurate at every magnitude. The three share nearly all their steps.
Scalar sin(Scalar x);
Scalar cos(Scalar x);
Scalar tan(Scalar x);

struct SineAndCosine {
  Scalar sin;
  Scalar cos;
};

/// Of the angle pi * x, with no loss from rounding that product.
SineAndCosine sincos_pi(Scalar x);

Scalar asin(Scalar x);
Scalar acos(Scalar x);
Scalar atan(Scalar x);
Scalar atan2(Scalar y, Scalar x);

}  // namespace jacana::kernels
