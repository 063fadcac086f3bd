#include "kernels/math/floats/polynomial.hpp"

namespace jacana::kernels {
namespace {

/// Horner's rule over every `step`-th coefficient.
ir::Scalar horner(ir::Scalar x, std::span<const double> coefficients, std::size_t step) {
  std::size_t position = (coefficients.size() - 1) / step * step;
  ir::Scalar sum = x.builder->constant(x.type, coefficients[position]);
  for (; position > 0; position -= step) sum = fma(sum, x, coefficients[position - step]);
  return sum;
}

}  // namespace

ir::Scalar polynomial(ir::Scalar x, std::span<const double> coefficients) {
  constexpr std::size_t longest_chain = 10;
  if (coefficients.size() <= longest_chain) return horner(x, coefficients, 1);
  // Odd and even powers make two chains that run side by side. The constant term comes last, so that only
  // one rounding is at the scale of the result.
  const ir::Scalar square = x * x;
  const ir::Scalar odd = horner(square, coefficients.subspan(1), 2);
  const ir::Scalar even = horner(square, coefficients.subspan(2), 2);
  return fma(fma(even, x, odd), x, coefficients[0]);
}

}  // namespace jacana::kernels
