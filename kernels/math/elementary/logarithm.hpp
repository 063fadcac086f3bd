#pragma once

#include "kernels/math/floats/floats.hpp"

namespace jacana::kernels {

Scalar log(Scalar x);
/// log(head + tail).
Scalar log_of_sum(Extended x);
/// With about ten bits more than `log`. Where the head is not finite, the tail is NaN.
Extended extended_log(Scalar x);
Scalar log1p(Scalar x);
Scalar log2(Scalar x);
Scalar log10(Scalar x);
/// log(exp(a) + exp(b)).
Scalar logaddexp(Scalar a, Scalar b);

Scalar asinh(Scalar x);
Scalar acosh(Scalar x);
Scalar atanh(Scalar x);

}  // namespace jacana::kernels
