#pragma once

#include "kernels/routines/descent/dense.hpp"

namespace jacana::kernels::descent {

/// The w > 0 with (G w)_i = w_i^(-1 / alpha), for alpha > 0, by at most `most_steps` damped Newton steps.
/// A zero row gets the weight 1. If the other rows can cancel there is no solution, and the weights are
/// merely finite.
Vector fair_weights(Square gramian, double alpha, Index most_steps);

}  // namespace jacana::kernels::descent
