#pragma once

#include "kernels/math/floats/floats.hpp"

/// The regularised incomplete gamma and beta functions, and their slopes in x. Edges follow SciPy.
///
/// Unlike all others they work in f64 whatever their type: their long sums and large exponents would
/// leave f32 only four digits. For f32 the sums stop early.
namespace jacana::kernels {

Scalar gammainc(Scalar a, Scalar x);
Scalar gammaincc(Scalar a, Scalar x);
/// x^(a - 1) exp(-x) / gamma(a).
Scalar gamma_density(Scalar a, Scalar x);

Scalar betainc(Scalar a, Scalar b, Scalar x);
/// x^(a - 1) (1 - x)^(b - 1) / beta(a, b).
Scalar beta_density(Scalar a, Scalar b, Scalar x);

}  // namespace jacana::kernels
