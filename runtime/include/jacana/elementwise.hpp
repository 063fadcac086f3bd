#pragma once

#include <optional>

#include "jacana/tensor.hpp"

/// Operands broadcast and promote. Each operation rounds once, to its result's dtype.
namespace jacana {

/// A float cast to an integer saturates, and NaN gives 0. Complex to real throws: take `real` first.
Tensor astype(const Tensor& x, DType dtype);
/// `where(condition, x1, x2, /)`: x1 where the condition holds, and x2 elsewhere.
Tensor where(const Tensor& condition, const Tensor& if_true, const Tensor& if_false);
Tensor stop_gradient(const Tensor& x);  ///< `stop_gradient(x, /)`: x, with no derivative.

Tensor add(const Tensor& a, const Tensor& b);       ///< `add(x1, x2, /)`: x1 + x2.
Tensor subtract(const Tensor& a, const Tensor& b);  ///< `subtract(x1, x2, /)`: x1 - x2.
Tensor multiply(const Tensor& a, const Tensor& b);  ///< `multiply(x1, x2, /)`: x1 * x2.
Tensor divide(const Tensor& a, const Tensor& b);    ///< `divide(x1, x2, /)`: x1 / x2.
/// `floor_divide(x1, x2, /)`: x1 // x2. An integer divided by 0 gives 0.
Tensor floor_divide(const Tensor& a, const Tensor& b);
/// `remainder(x1, x2, /)`: x1 % x2, with the sign of x2.
Tensor remainder(const Tensor& a, const Tensor& b);
/// `pow(x1, x2, /)`: x1 ** x2. Integers wrap, and a negative integer exponent rounds the result towards zero.
Tensor pow(const Tensor& base, const Tensor& exponent);
Tensor maximum(const Tensor& a, const Tensor& b);  ///< `maximum(x1, x2, /)`: The larger. A NaN wins.
Tensor minimum(const Tensor& a, const Tensor& b);  ///< `minimum(x1, x2, /)`: The smaller. A NaN wins.
/// `clip(x, /, min=None, max=None)`: x within its bounds, in its own dtype unless it is an integer and a
/// bound is not. The gradient passes at the bounds.
Tensor clip(const Tensor& x, const std::optional<Tensor>& min = {}, const std::optional<Tensor>& max = {});
Tensor negative(const Tensor& x);  ///< `negative(x, /)`: -x.
Tensor positive(const Tensor& x);  ///< `positive(x, /)`: +x.
Tensor abs(const Tensor& x);       ///< `abs(x, /)`: The magnitude.
Tensor sign(const Tensor& x);      ///< `sign(x, /)`: -1, 0 or 1; x / abs(x) for complex x.
/// `copysign(x1, x2, /)`: The magnitude of x1 with the sign of x2.
Tensor copysign(const Tensor& magnitude, const Tensor& sign);
Tensor signbit(const Tensor& x);  ///< `signbit(x, /)`: True where the sign bit is set, as it is for -0.0.
/// `nextafter(x1, x2, /)`: The neighbour of x1 towards x2.
Tensor nextafter(const Tensor& from, const Tensor& to);
Tensor square(const Tensor& x);      ///< `square(x, /)`: x * x.
Tensor reciprocal(const Tensor& x);  ///< `reciprocal(x, /)`: 1 / x.

Tensor floor(const Tensor& x);  ///< `floor(x, /)`: Rounds down.
Tensor ceil(const Tensor& x);   ///< `ceil(x, /)`: Rounds up.
Tensor trunc(const Tensor& x);  ///< `trunc(x, /)`: Rounds towards zero.
Tensor round(const Tensor& x);  ///< `round(x, /)`: Rounds to the nearest integer, and ties to the even one.

Tensor sqrt(const Tensor& x);  ///< `sqrt(x, /)`: The square root.
/// `hypot(x1, x2, /)`: sqrt(x1**2 + x2**2), without early overflow.
Tensor hypot(const Tensor& a, const Tensor& b);
Tensor exp(const Tensor& x);    ///< `exp(x, /)`: The exponential.
Tensor expm1(const Tensor& x);  ///< `expm1(x, /)`: exp(x) - 1, accurate near zero.
Tensor log(const Tensor& x);    ///< `log(x, /)`: The natural logarithm.
Tensor log1p(const Tensor& x);  ///< `log1p(x, /)`: log(1 + x), accurate near zero.
Tensor log2(const Tensor& x);   ///< `log2(x, /)`: The logarithm to base 2.
Tensor log10(const Tensor& x);  ///< `log10(x, /)`: The logarithm to base 10.
/// `logaddexp(x1, x2, /)`: log(exp(x1) + exp(x2)), without overflow. Where both are -inf, the gradient is 0.
Tensor logaddexp(const Tensor& a, const Tensor& b);

Tensor sin(const Tensor& x);   ///< `sin(x, /)`: The sine of an angle in radians.
Tensor cos(const Tensor& x);   ///< `cos(x, /)`: The cosine of an angle in radians.
Tensor tan(const Tensor& x);   ///< `tan(x, /)`: The tangent of an angle in radians.
Tensor asin(const Tensor& x);  ///< `asin(x, /)`: The inverse sine, in radians.
Tensor acos(const Tensor& x);  ///< `acos(x, /)`: The inverse cosine, in radians.
Tensor atan(const Tensor& x);  ///< `atan(x, /)`: The inverse tangent, in radians.
/// `atan2(x1, x2, /)`: The angle of the point (x2, x1), in radians.
Tensor atan2(const Tensor& y, const Tensor& x);
Tensor sinh(const Tensor& x);   ///< `sinh(x, /)`: The hyperbolic sine.
Tensor cosh(const Tensor& x);   ///< `cosh(x, /)`: The hyperbolic cosine.
Tensor tanh(const Tensor& x);   ///< `tanh(x, /)`: The hyperbolic tangent.
Tensor asinh(const Tensor& x);  ///< `asinh(x, /)`: The inverse hyperbolic sine.
Tensor acosh(const Tensor& x);  ///< `acosh(x, /)`: The inverse hyperbolic cosine.
Tensor atanh(const Tensor& x);  ///< `atanh(x, /)`: The inverse hyperbolic tangent.

Tensor real(const Tensor& x);  ///< `real(x, /)`: The real part. x may be real.
Tensor imag(const Tensor& x);  ///< `imag(x, /)`: The imaginary part. x may be real.
Tensor conj(const Tensor& x);  ///< `conj(x, /)`: The complex conjugate. x may be real.
/// `make_complex(x1, x2, /)`: The complex number with these parts.
Tensor make_complex(const Tensor& real_part, const Tensor& imag_part);

Tensor equal(const Tensor& a, const Tensor& b);          ///< `equal(x1, x2, /)`: x1 == x2.
Tensor not_equal(const Tensor& a, const Tensor& b);      ///< `not_equal(x1, x2, /)`: x1 != x2.
Tensor less(const Tensor& a, const Tensor& b);           ///< `less(x1, x2, /)`: x1 < x2.
Tensor less_equal(const Tensor& a, const Tensor& b);     ///< `less_equal(x1, x2, /)`: x1 <= x2.
Tensor greater(const Tensor& a, const Tensor& b);        ///< `greater(x1, x2, /)`: x1 > x2.
Tensor greater_equal(const Tensor& a, const Tensor& b);  ///< `greater_equal(x1, x2, /)`: x1 >= x2.
Tensor isnan(const Tensor& x);                           ///< `isnan(x, /)`: True for NaN.
Tensor isinf(const Tensor& x);                           ///< `isinf(x, /)`: True for either infinity.
Tensor isfinite(const Tensor& x);  ///< `isfinite(x, /)`: True for all but NaN and the infinities.

Tensor logical_and(const Tensor& a, const Tensor& b);  ///< `logical_and(x1, x2, /)`: True where both are.
Tensor logical_or(const Tensor& a, const Tensor& b);   ///< `logical_or(x1, x2, /)`: True where either is.
/// `logical_xor(x1, x2, /)`: True where exactly one is.
Tensor logical_xor(const Tensor& a, const Tensor& b);
Tensor logical_not(const Tensor& x);                   ///< `logical_not(x, /)`: True where x is false.
Tensor bitwise_and(const Tensor& a, const Tensor& b);  ///< `bitwise_and(x1, x2, /)`: The bits set in both.
Tensor bitwise_or(const Tensor& a, const Tensor& b);   ///< `bitwise_or(x1, x2, /)`: The bits set in either.
/// `bitwise_xor(x1, x2, /)`: The bits set in exactly one.
Tensor bitwise_xor(const Tensor& a, const Tensor& b);
Tensor bitwise_invert(const Tensor& x);  ///< `bitwise_invert(x, /)`: Flips every bit.
/// `bitwise_left_shift(x1, x2, /)`: x1 shifted left by x2 bits.
Tensor bitwise_left_shift(const Tensor& x, const Tensor& count);
/// `bitwise_right_shift(x1, x2, /)`: x1 shifted right by x2 bits, keeping its sign.
Tensor bitwise_right_shift(const Tensor& x, const Tensor& count);

inline Tensor operator+(const Tensor& a, const Tensor& b) { return add(a, b); }
inline Tensor operator-(const Tensor& a, const Tensor& b) { return subtract(a, b); }
inline Tensor operator*(const Tensor& a, const Tensor& b) { return multiply(a, b); }
inline Tensor operator/(const Tensor& a, const Tensor& b) { return divide(a, b); }
/// As in Python, the result has the sign of `b`.
inline Tensor operator%(const Tensor& a, const Tensor& b) { return remainder(a, b); }
inline Tensor operator-(const Tensor& x) { return negative(x); }
inline Tensor operator==(const Tensor& a, const Tensor& b) { return equal(a, b); }
inline Tensor operator!=(const Tensor& a, const Tensor& b) { return not_equal(a, b); }
inline Tensor operator<(const Tensor& a, const Tensor& b) { return less(a, b); }
inline Tensor operator<=(const Tensor& a, const Tensor& b) { return less_equal(a, b); }
inline Tensor operator>(const Tensor& a, const Tensor& b) { return greater(a, b); }
inline Tensor operator>=(const Tensor& a, const Tensor& b) { return greater_equal(a, b); }
inline Tensor operator&(const Tensor& a, const Tensor& b) { return bitwise_and(a, b); }
inline Tensor operator|(const Tensor& a, const Tensor& b) { return bitwise_or(a, b); }
inline Tensor operator^(const Tensor& a, const Tensor& b) { return bitwise_xor(a, b); }
inline Tensor operator~(const Tensor& x) { return bitwise_invert(x); }

}  // namespace jacana
