#pragma once

#include "runtime/core/tensor_data.hpp"

namespace jacana::jd {

/// Float32 or wider, and real. Integers count as float64.
DType working_dtype(DType dtype);

/// One real Jacobian, made of blocks that lie side by side and that need not be joined.
class Blocks {
 public:
  /// There is one or more, and each has the rows on its first axis.
  explicit Blocks(const Tensors& blocks);

  DType dtype() const { return dtype_; }
  Tensor matrix() const;
  Tensor gramian() const;

  /// The pieces of J^T weights, each with the dtype of its block and the shape of a row of it.
  Tensors combined(const Tensor& weights) const;
  /// The same for a vector with an element for each column.
  Tensors split(const Tensor& direction) const;

 private:
  Tensor as_row_of(std::size_t block, const Tensor& piece) const;

  DType dtype_ = float32;
  Tensors matrices_;
  Types row_types_;
};

}  // namespace jacana::jd
