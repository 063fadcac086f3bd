#pragma once

#include <span>

#include "jit/kernel/scalar.hpp"

namespace jacana::kernels {

/// Numbers that differ between the two float types. The scripts in `coefficients/` derive them.
struct Coefficients {
  std::span<const double> f32;
  std::span<const double> f64;

  constexpr std::span<const double> of(ir::Type type) const { return type == ir::Type::f64 ? f64 : f32; }
};

/// c[0] + c[1] x + c[2] x^2 + ..., with fused multiply-adds.
ir::Scalar polynomial(ir::Scalar x, std::span<const double> coefficients);

inline ir::Scalar polynomial(ir::Scalar x, const Coefficients& coefficients) {
  return polynomial(x, coefficients.of(x.type));
}

}  // namespace jacana::kernels
