#pragma once

#include "jacana/tensor.hpp"

namespace jacana {

/// NumPy's `a @ b`: leading axes broadcast, and a vector counts as one row or one column.
Tensor matmul(const Tensor& a, const Tensor& b);

/// A sum of products in NumPy's notation, such as "...ij,jk->...ik", over at most 64 operands. They are
/// multiplied two at a time, in an order chosen to need few multiplications.
Tensor einsum(std::string_view subscripts, const Tensors& operands);

/// Sums products over the last `axes` axes of `a` and the first of `b`.
Tensor tensordot(const Tensor& a, const Tensor& b, int axes = 2);
/// The same over these pairs of axes.
Tensor tensordot(const Tensor& a, const Tensor& b, const std::vector<int>& a_axes,
                 const std::vector<int>& b_axes);

struct VectorAxis {
  int axis = -1;  ///< Counted within each operand, so a negative one suits operands of unequal rank.
};
/// The sum of conj(a) * b along an axis. The other axes broadcast.
Tensor vecdot(const Tensor& a, const Tensor& b, const VectorAxis& options = {});

}  // namespace jacana
