#pragma once

#include "kernels/math/floats/floats.hpp"

namespace jacana::kernels {

/// With the special cases of IEEE 754.
Scalar pow(Scalar base, Scalar exponent);
/// The same by multiplying, for an exponent of a few wholes and halves. The last bit may differ from `pow`.
Scalar short_power(Scalar base, double exponent);

/// sqrt(a^2 + b^2), with no early overflow or underflow. Infinite if either is, even if the other is NaN.
Scalar hypot(Scalar a, Scalar b);
/// a / hypot(a, b): 0 at the origin, and the limit where one of them is infinite.
Scalar hypot_slope(Scalar a, Scalar b);

}  // namespace jacana::kernels
