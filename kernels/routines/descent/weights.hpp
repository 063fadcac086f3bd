#pragma once

#include "kernels/routines/descent/dense.hpp"

/// The weight of each row of a Jacobian, by each aggregator's method.
namespace jacana::kernels::descent {

/// The w > 0 with (G w)_i = w_i^(-1 / alpha), for alpha > 0, by at most `most_steps` damped Newton steps.
/// A zero row gets the weight 1. If the other rows can cancel there is no solution, and the weights are
/// merely finite.
Vector fair_weights(Square gramian, double alpha, Index most_steps);

// Weights that come from quadratic programs with lower bounds.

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

// Weights that are not negative and sum to 1.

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

// Weights that come from the Gramian's eigenvalues.

/// Weights that sum to 1 and give a direction at equal angles to all rows. `epsilon` is that of the dtype in
/// which the Gramian was computed.
Vector imtlg(Square gramian, double epsilon);

enum class CommonScale : std::uint8_t { least, median, mean };

/// Gives all principal components of the rows one length, and combines the rows by `preference`.
Vector aligned_mtl(Square gramian, Values preference, CommonScale scale);

// Each row visits the others and takes on a multiple of each. Row i of `draws` has uniform numbers in [0, 1)
// that set the order of its visits.

/// A visit removes the component that conflicts.
Vector pcgrad(Square gramian, Square draws);

/// A visit lifts the cosine to the pair's element of `targets`, and then moves that towards what it found.
Vector gradvac(Square gramian, Square draws, Vector& targets, double rate, double epsilon);

}  // namespace jacana::kernels::descent
