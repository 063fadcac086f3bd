#pragma once

#include "kernels/routines/descent/dense.hpp"

/// Each row visits the others and takes on a multiple of each. Row i of `draws` has uniform numbers in [0, 1)
/// that set the order of its visits.
namespace jacana::kernels::descent {

/// A visit removes the component that conflicts.
Vector pcgrad(Square gramian, Square draws);

/// A visit lifts the cosine to the pair's element of `targets`, and then moves that towards what it found.
Vector gradvac(Square gramian, Square draws, Vector& targets, double rate, double epsilon);

}  // namespace jacana::kernels::descent
