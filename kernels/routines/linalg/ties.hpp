#pragma once

#include "kernels/routines/linalg/task.hpp"

/// Where a factorisation has no derivative, up to rounding. The last input of each kernel is a row with the
/// epsilon and the smallest normal number of the dtype that the matrix came in, and that the factors go to.
namespace jacana::kernels::linalg {

/// How two eigenvalues or singular values stand to each other. The kernels store it as a double.
enum class Gap : std::uint8_t {
  wide,
  narrow,  ///< They differ, but a quotient by their difference would have lost most of its digits.
  none,    ///< They are equal up to rounding. This relation is transitive.
};

/// (A, its eigenvalues, its eigenvectors, the precision) -> the `Gap` of each pair. The diagonal is `wide`.
void eigenvalue_gaps(const Task& task);
/// (A, its singular values, U, V, the precision) -> the same, and on the diagonal the gap to zero.
void singular_value_gaps(const Task& task);
/// (A square upper triangle R, the precision) -> a row that is 1 where a column depends on those before it.
void dependent_columns(const Task& task);

}  // namespace jacana::kernels::linalg
