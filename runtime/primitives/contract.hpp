#pragma once

#include "runtime/core/primitive.hpp"

namespace jacana::ops {

/// The matrix product in a derivative rule, whose terms are each a `derivative_product`. The operands
/// have one dtype and one rank.
Tensor derivative_matmul(const Tensor& a, const Tensor& b);

/// A second base for a linear primitive whose result is far larger than its only input, and the right operand
/// of matrix products. Transposing the two together spares the cotangent of that result.
struct TransposesWithProduct {
  virtual ~TransposesWithProduct() = default;
  /// The cotangent of the input, given that of the product. Undefined if the two must be transposed in turn.
  virtual Tensor transpose_product(const trace::Equation& at, const Tensor& left, const Tensor& dy) const = 0;
};

}  // namespace jacana::ops
