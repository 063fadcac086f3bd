#pragma once

#include <optional>

#include "jacana/tensor.hpp"

/// Special functions of real arguments, with SciPy's names and poles. Integers become float64.
/// They and their derivatives take their limits at infinity. A derivative that is not offered throws
/// `ValueError`.
namespace jacana::special {

Tensor gamma(const Tensor& x);
/// log |gamma(x)|.
Tensor gammaln(const Tensor& x);
Tensor digamma(const Tensor& x);
/// Derivative number `n` of digamma, in the dtype of `x`. `n` must have an integer dtype; where it is
/// negative the result is NaN.
Tensor polygamma(const Tensor& n, const Tensor& x);
/// The sum of (q + k)^-x over k >= 0, or Riemann's function without `q`. No derivative by `x`.
Tensor zeta(const Tensor& x, const std::optional<Tensor>& q = {});
/// log |beta(a, b)|.
Tensor betaln(const Tensor& a, const Tensor& b);

/// The regularised incomplete gamma functions, lower and upper. No derivative by `a`.
Tensor gammainc(const Tensor& a, const Tensor& x);
Tensor gammaincc(const Tensor& a, const Tensor& x);
/// The regularised incomplete beta function. No derivative by `a` or `b`.
Tensor betainc(const Tensor& a, const Tensor& b, const Tensor& x);

Tensor erf(const Tensor& x);
Tensor erfc(const Tensor& x);
/// exp(x^2) erfc(x).
Tensor erfcx(const Tensor& x);
Tensor erfinv(const Tensor& x);
/// The standard normal distribution function, its logarithm and its inverse.
Tensor ndtr(const Tensor& x);
Tensor log_ndtr(const Tensor& x);
Tensor ndtri(const Tensor& p);

/// 1 / (1 + exp(-x)), and its inverse.
Tensor expit(const Tensor& x);
Tensor logit(const Tensor& p);
/// x log(y) and x log1p(y), but 0 where x is 0 and y is not NaN.
Tensor xlogy(const Tensor& x, const Tensor& y);
Tensor xlog1py(const Tensor& x, const Tensor& y);

/// Modified Bessel functions of the first kind. A final `e` means the factor exp(-|x|).
Tensor i0(const Tensor& x);
Tensor i1(const Tensor& x);
Tensor i0e(const Tensor& x);
Tensor i1e(const Tensor& x);

}  // namespace jacana::special
