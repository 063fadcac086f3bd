#pragma once

#include "kernels/math/floats/floats.hpp"

namespace jacana::kernels {

/// Riemann's function, on the whole real line.
Scalar riemann_zeta(Scalar s);
/// The sum of (q + k)^-s over k >= 0. NaN for s < 1, and for a negative q unless s is whole.
Scalar hurwitz_zeta(Scalar s, Scalar q);
/// Derivative number `n` of digamma. NaN unless `n` is whole and not negative.
Scalar polygamma(Scalar n, Scalar x);
/// |polygamma(n, x)| - |polygamma(n, x + gap)| with no cancellation, for n >= 1, x > 0 and gap >= 0.
Scalar polygamma_fall(Scalar n, Scalar x, Scalar gap);

}  // namespace jacana::kernels
