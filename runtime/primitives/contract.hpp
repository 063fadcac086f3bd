#pragma once

#include "jacana/tensor.hpp"

namespace jacana::ops {

/// The matrix product in a derivative rule, whose terms are each a `derivative_product`. The operands
/// have one dtype and one rank.
Tensor derivative_matmul(const Tensor& a, const Tensor& b);

}  // namespace jacana::ops
