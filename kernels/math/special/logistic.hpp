#pragma once

#include "kernels/math/floats/floats.hpp"

/// The logistic function and its relatives. All but `logit` share one exponential.
namespace jacana::kernels {

/// 1 / (1 + exp(-x)).
Scalar expit(Scalar x);
/// expit(x) expit(-x).
Scalar expit_slope(Scalar x);
/// x expit(x).
Scalar silu(Scalar x);
/// log(1 + exp(x)).
Scalar softplus(Scalar x);
/// log(p / (1 - p)).
Scalar logit(Scalar p);

}  // namespace jacana::kernels
