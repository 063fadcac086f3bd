#pragma once

#include "kernels/math/floats/floats.hpp"

/// Sums and continued fractions whose length depends on the lane. A lane that holds a NaN takes no steps.
namespace jacana::kernels {

/// first (1 + r(1) + r(1) r(2) + ...), until a term is below `tolerance` times the sum. The terms must die
/// away or overflow.
Scalar sum_series(Scalar first, double tolerance, const std::function<Scalar(Scalar k)>& ratio);

struct Convergent {
  Scalar numerator;
  Scalar denominator;
};

/// first + a(1) / (b(1) + a(2) / (b(2) + ...)), until a step changes it by less than `tolerance`, relatively.
Scalar continued_fraction(Scalar first, double tolerance, const std::function<Convergent(Scalar k)>& term);

}  // namespace jacana::kernels
