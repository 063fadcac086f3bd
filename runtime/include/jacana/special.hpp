#pragma once

#include <optional>

#include "jacana/tensor.hpp"

/// Special functions of real arguments, with SciPy's names and poles. Integers become float64.
/// They and their derivatives take their limits at infinity. A derivative that is not offered throws
/// `ValueError`.
namespace jacana::special {

Tensor gamma(const Tensor& x);    ///< `special.gamma(x, /)`: The gamma function.
Tensor gammaln(const Tensor& x);  ///< `special.gammaln(x, /)`: log(abs(gamma(x))).
Tensor digamma(const Tensor& x);  ///< `special.digamma(x, /)`: The derivative of gammaln.
/// `special.polygamma(n, x)`: Derivative number n of digamma, in the dtype of x. n must have an integer
/// dtype, and gives NaN where it is negative.
Tensor polygamma(const Tensor& n, const Tensor& x);
/// `special.zeta(x, q=None)`: The sum of (q + k)^-x over k >= 0, or Riemann's function without q. It has no
/// derivative by x.
Tensor zeta(const Tensor& x, const std::optional<Tensor>& q = {});
Tensor betaln(const Tensor& a, const Tensor& b);  ///< `special.betaln(a, b, /)`: log(abs(beta(a, b))).

/// `special.gammainc(a, x, /)`: The regularised lower incomplete gamma function. It has no derivative by a.
Tensor gammainc(const Tensor& a, const Tensor& x);
/// `special.gammaincc(a, x, /)`: 1 - gammainc(a, x), accurate in the tail.
Tensor gammaincc(const Tensor& a, const Tensor& x);
/// `special.betainc(a, b, x, /)`: The regularised incomplete beta function. It has no derivative by a or b.
Tensor betainc(const Tensor& a, const Tensor& b, const Tensor& x);

Tensor erf(const Tensor& x);       ///< `special.erf(x, /)`: The error function.
Tensor erfc(const Tensor& x);      ///< `special.erfc(x, /)`: 1 - erf(x), accurate in the tail.
Tensor erfcx(const Tensor& x);     ///< `special.erfcx(x, /)`: exp(x**2) * erfc(x), without overflow.
Tensor erfinv(const Tensor& x);    ///< `special.erfinv(x, /)`: The inverse of erf.
Tensor ndtr(const Tensor& x);      ///< `special.ndtr(x, /)`: The standard normal distribution function.
Tensor log_ndtr(const Tensor& x);  ///< `special.log_ndtr(x, /)`: log(ndtr(x)), accurate in both tails.
Tensor ndtri(const Tensor& p);     ///< `special.ndtri(p, /)`: The inverse of ndtr.

Tensor expit(const Tensor& x);  ///< `special.expit(x, /)`: The logistic function 1 / (1 + exp(-x)).
Tensor logit(const Tensor& p);  ///< `special.logit(p, /)`: log(p / (1 - p)), the inverse of expit.
/// `special.xlogy(x, y, /)`: x * log(y), but 0 where x is 0 and y is not NaN.
Tensor xlogy(const Tensor& x, const Tensor& y);
/// `special.xlog1py(x, y, /)`: x * log1p(y), but 0 where x is 0 and y is not NaN.
Tensor xlog1py(const Tensor& x, const Tensor& y);

Tensor i0(const Tensor& x);   ///< `special.i0(x, /)`: The modified Bessel function of order 0.
Tensor i1(const Tensor& x);   ///< `special.i1(x, /)`: The modified Bessel function of order 1.
Tensor i0e(const Tensor& x);  ///< `special.i0e(x, /)`: exp(-abs(x)) * i0(x), without overflow.
Tensor i1e(const Tensor& x);  ///< `special.i1e(x, /)`: exp(-abs(x)) * i1(x), without overflow.

}  // namespace jacana::special
