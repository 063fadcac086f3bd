#pragma once

#include "kernels/routines/descent/dense.hpp"

/// Weights that come from quadratic programs with lower bounds.
namespace jacana::kernels::descent {

struct Regularisation {
  double least_trace = 0;  ///< A Gramian with less counts as zero.
  double ridge = 0;        ///< Added to it once its trace is 1.
};

/// Projects each row onto the cone of directions that conflict with none, and sums by `preference`.
Vector upgrad(Square gramian, Values preference, Regularisation regularisation);
/// Sums first, and projects once.
Vector dual_projection(Square gramian, Values preference, Regularisation regularisation);
/// The direction that is best for the worst loss, within `radius` times the mean row's length of that mean.
Vector cagrad(Square gramian, double radius, double least_norm);

}  // namespace jacana::kernels::descent
