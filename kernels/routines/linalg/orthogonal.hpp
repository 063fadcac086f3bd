#pragma once

#include "kernels/routines/linalg/task.hpp"

/// The shapes of the outputs say how many columns of a unitary factor are wanted. A matrix that is not finite
/// gives NaN throughout.
namespace jacana::kernels::linalg {

/// A -> (Q, R). The diagonal of R is real.
void qr(const Task& task);
/// A -> (ascending eigenvalues of its Hermitian part, and optionally the eigenvectors as columns).
void eigh(const Task& task);
/// A -> (descending singular values, and optionally U and V), where A = U S V^H.
void svd(const Task& task);

}  // namespace jacana::kernels::linalg
