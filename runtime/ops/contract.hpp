#pragma once

#include "jacana/tensor.hpp"

namespace jacana::ops {

/// The matrix product in a derivative rule, where the known zeros and ones of a tangent may fold. The
/// operands have one dtype and one rank.
Tensor derivative_matmul(const Tensor& a, const Tensor& b);

}  // namespace jacana::ops
