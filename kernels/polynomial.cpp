#include "kernels/polynomial.hpp"

namespace jacana::kernels {

ir::Scalar polynomial(ir::Scalar x, std::span<const double> coefficients) {
  ir::Scalar sum = x.builder->constant(x.type, coefficients.back());
  for (std::size_t power = coefficients.size() - 1; power-- > 0;) sum = fma(sum, x, coefficients[power]);
  return sum;
}

}  // namespace jacana::kernels
