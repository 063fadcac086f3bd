#pragma once

#include "jacana/tensor.hpp"

namespace jacana {

/// `matmul(x1, x2, /)`: x1 @ x2. Leading axes broadcast, and a vector counts as one row or one column.
Tensor matmul(const Tensor& a, const Tensor& b);

/// `einsum(subscripts, /, *operands)`: A sum of products in NumPy's notation, such as '...ij,jk->...ik'. It
/// multiplies up to 64 operands two at a time, in an order that needs few multiplications.
Tensor einsum(std::string_view subscripts, const Tensors& operands);

/// Sums products over the last `axes` axes of `a` and the first of `b`.
Tensor tensordot(const Tensor& a, const Tensor& b, int axes = 2);
/// The same over these pairs of axes.
Tensor tensordot(const Tensor& a, const Tensor& b, const std::vector<int>& a_axes,
                 const std::vector<int>& b_axes);

struct VectorAxis {
  int axis = -1;  ///< Counted within each operand, so a negative one suits operands of unequal rank.
};
/// `vecdot(x1, x2, /, *, axis=-1)`: The sum of conj(x1) * x2 along an axis. The other axes broadcast.
Tensor vecdot(const Tensor& a, const Tensor& b, const VectorAxis& options = {});

}  // namespace jacana
