#pragma once

#include "runtime/solve/jacobian_matrix.hpp"

/// For residuals that are split over ranks. Every rank gets the same answers, and so takes the same steps.
namespace jacana::solve {

struct Totals {
  Index count = 0;
  double norm = 0;
  double precision = 0;
};
/// Those of all ranks' residuals, from each one's own. The coarsest precision counts.
Totals pooled(const Totals& own);

struct Linearized {
  JacobianMatrix jacobian;
  Vector residuals;
};
/// Rows that have the same |r + J p| for every p as all ranks' rows together. Dense ones are first rotated
/// into a triangle, so that what is sent does not grow with their number. Sparse ones are sent as they are.
Linearized pooled(const JacobianMatrix& jacobian, const Vector& residuals);

}  // namespace jacana::solve
