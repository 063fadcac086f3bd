#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

namespace jacana::kernels::linalg {

/// The share of the largest singular value up to which the others may be rounding errors, in a matrix of this
/// size whose elements have this precision.
///
/// The usual `size * epsilon` allows for the errors of a factorisation in that precision, and reaches 1 in a
/// narrow dtype. Ours are in double precision, and the rounding of the elements does not grow with the size,
/// so the tolerance stops growing long before.
constexpr double rank_tolerance(double epsilon, std::int64_t size) {
  constexpr double ceiling = 64.0 * std::numeric_limits<float>::epsilon();
  return std::max(epsilon, std::min(static_cast<double>(size) * epsilon, ceiling));
}

}  // namespace jacana::kernels::linalg
