#pragma once

#include <span>

#include "jit/ir/scalar.hpp"

namespace jacana::kernels {

/// c[0] + c[1] x + c[2] x^2 + ..., by Horner's rule with fused multiply-adds.
ir::Scalar polynomial(ir::Scalar x, std::span<const double> coefficients);

}  // namespace jacana::kernels
