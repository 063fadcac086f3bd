#pragma once

#include "jacana/least_squares.hpp"

namespace jacana::solve {

/// Runs a fit where no tape hears it. Its results then depend on `sources` in such a way that asking for
/// their derivative throws, which would otherwise be 0.
LeastSquaresResult without_derivative(Tensors sources, const std::function<LeastSquaresResult()>& fit);

}  // namespace jacana::solve
