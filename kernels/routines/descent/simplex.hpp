#pragma once

#include "kernels/routines/descent/dense.hpp"

/// Weights that are not negative and sum to 1.
namespace jacana::kernels::descent {

/// Frank-Wolfe steps towards the shortest mixture of the rows, until one is shorter than `least_step`.
Vector mgda(Square gramian, double least_step, Index most_steps);

/// Equal shares for the `selected` rows that are closest to their `neighbours` nearest others.
Vector krum(Square gramian, Index neighbours, Index selected);

/// One projected gradient step on w^T (A + ridge I) w / 2.
Vector modo(Square cross, Values weights, double step, double ridge);

struct HeavyBall {
  double step = 0;
  double momentum = 0;
  Index count = 0;
};
/// Projected steps along A (w + offset), with A scaled by the mean length of its rows.
Vector sdmgrad(Square cross, Values weights, Values offset, HeavyBall steps);

}  // namespace jacana::kernels::descent
