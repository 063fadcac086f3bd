#include "runtime/descent/blocks.hpp"

#include "jacana/elementwise.hpp"
#include "jacana/manipulation.hpp"
#include "jacana/products.hpp"
#include "runtime/core/lists.hpp"
#include "runtime/primitives/contract.hpp"
#include "runtime/primitives/transfer.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana::jd {

DType working_dtype(DType dtype) {
  return is_inexact(dtype) ? result_type(real_dtype(dtype), float32) : float64;
}

Blocks::Blocks(const Tensors& blocks) {
  for (const Tensor& block : blocks) dtype_ = result_type(dtype_, working_dtype(block.dtype()));
  for (const Tensor& block : blocks) {
    const TensorType row{is_inexact(block.dtype()) ? block.dtype() : float64, trace::tail(block.shape(), 1),
                         device_of(block)};
    const std::int64_t rows = block.shape()[0];
    Tensor matrix = reshape(block, {rows, row.size()});
    if (is_complex(row.dtype))
      matrix = reshape(stack({real(matrix), imag(matrix)}, {.axis = -1}), {rows, 2 * row.size()});
    matrices_.push_back(astype(matrix, dtype_));
    row_types_.push_back(row);
  }
}

Tensor Blocks::matrix() const {
  return matrices_.size() == 1 ? matrices_[0] : concat(matrices_, {.axis = 1});
}

Tensor Blocks::gramian() const {
  Tensor total;
  for (const Tensor& matrix : matrices_) {
    const Tensor term = ops::derivative_matmul(matrix, transpose(matrix));
    total = total.defined() ? total + term : term;
  }
  return total;
}

Tensors Blocks::combined(const Tensor& weights) const {
  const Tensor factors = astype(weights, dtype_);
  Tensors pieces;
  for (const Tensor& matrix : matrices_) pieces.push_back(as_row_of(pieces.size(), matmul(factors, matrix)));
  return pieces;
}

Tensors Blocks::split(const Tensor& direction) const {
  Tensors pieces;
  std::int64_t start = 0;
  for (const Tensor& matrix : matrices_) {
    const std::int64_t columns = matrix.shape()[1];
    pieces.push_back(as_row_of(pieces.size(), ops::slice(direction, 0, start, columns)));
    start += columns;
  }
  return pieces;
}

Tensor Blocks::as_row_of(std::size_t block, const Tensor& piece) const {
  const TensorType& type = row_types_[block];
  // One NaN stands for every kind of overflow, whichever aggregator met it.
  Tensor row = astype(piece, dtype_);
  row = astype(where(isinf(row), std::numeric_limits<double>::quiet_NaN(), row), real_dtype(type.dtype));
  if (is_complex(type.dtype) && type.size() > 0)
    row = make_complex(ops::slice(row, 0, 0, type.size(), 2), ops::slice(row, 0, 1, type.size(), 2));
  return ops::moved(reshape(astype(row, type.dtype), type.shape), type.device);
}

}  // namespace jacana::jd
