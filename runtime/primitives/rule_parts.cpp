#include "runtime/primitives/rule_parts.hpp"

#include <fmt/core.h>

namespace jacana::ops {
namespace {

Scalar record_parabola(Scalar x) { return fma(-x, x, 1); }
Tensor parabola_slope(const Tensor& x, const Tensor& /*y*/) { return scaled(-2, x); }

constexpr ElementwiseRule parabola_rule{{"one_minus_square", 2, record_real<record_parabola>},
                                        chain<parabola_slope>};

}  // namespace

Tensor one_minus_square(const Tensor& x) { return apply_floating(parabola_rule, {x}); }

Tensor times_partial(Partial partial, const Point& at, int i, const Tensor& dx) {
  const DType dtype = at.y.dtype();
  if (!is_half(dtype)) return derivative_product(dx, partial(at, i));
  Tensors operands;
  for (const Tensor& operand : at.x) operands.push_back(cast(operand, float32));
  return cast(derivative_product(cast(dx, float32), partial({operands, cast(at.y, float32)}, i)), dtype);
}

void refuse_derivative(std::string_view operation, std::string_view parameter) {
  throw ValueError(
      fmt::format("{}: the derivative by '{}' is not offered. Pass stop_gradient({}) to hold it constant.",
                  operation, parameter, parameter));
}

Tensor apply_predicate(const ElementwiseRule& rule, Domain domain, Tensors operands) {
  return apply(rule, bool_, promote(rule.function.name, domain, std::move(operands)));
}

}  // namespace jacana::ops
