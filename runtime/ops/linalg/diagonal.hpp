#pragma once

#include "runtime/core/tensor_data.hpp"

/// Diagonals of the square matrices on the last two axes.
namespace jacana::ops {

Tensor main_diagonal(const Tensor& x);
/// The transpose of `main_diagonal`: matrices with these diagonals, and zeros elsewhere.
Tensor diagonal_matrix(const Tensor& x);

}  // namespace jacana::ops
