#pragma once

#include "kernels/routines/linalg/task.hpp"

namespace jacana::kernels::linalg {

/// A -> (L and U in one matrix, int64 positions), where row i of A is row positions[i] of L U.
void lu(const Task& task);
/// (B, and the results of `lu`) -> X with A X = B, or with A^H X = B. NaN if a pivot is zero.
void solve_lu(const Task& task);
void solve_lu_adjoint(const Task& task);
/// (B, a lower triangle A) -> the same. NaN if the diagonal has a zero.
void solve_lower(const Task& task);
void solve_lower_adjoint(const Task& task);

/// A -> the lower factor of its Hermitian part. NaN unless that is finite and positive definite.
void cholesky(const Task& task);

/// A -> its determinant, with no overflow or underflow on the way.
void determinant(const Task& task);
/// A -> (the determinant's sign, the logarithm of its size).
void log_determinant(const Task& task);
/// (A, E1, ..., Ek) -> derivative number k of A's matrix of cofactors, in those directions. A may be
/// singular. It takes O(n^3 + n^(k + 1)) steps.
void cofactors(const Task& task);

}  // namespace jacana::kernels::linalg
