// Powers and roots.
#include "kernels/power.hpp"

#include "kernels/arithmetic.hpp"
#include "runtime/ops/elementwise/rule_parts.hpp"

namespace jacana {
using namespace ops;
namespace {

Element record_pow(Arguments x, DType result) {
  if (is_complex(result)) return element_of(result, kernels::pow(complex_of(x[0]), complex_of(x[1])));
  return {result,
          is_integer(result) ? kernels::integer_power(x[0], x[1]) : kernels::pow(x[0].real, x[1].real)};
}

/// The products give x^0 the slope 0 at x = 0, and 0^y the slope 0 in y > 0.
Tensor pow_partial(const Point& at, int i) {
  const Tensor& base = at.x[0];
  const Tensor& exponent = at.x[1];
  if (i == 1) return derivative_product(at.y, log(base));
  return derivative_product(exponent, pow(base, shifted(exponent, -1)));
}

Tensor sqrt_slope(const Tensor& /*x*/, const Tensor& y) { return literal_like(0.5, y) / y; }

Tensor direction_partial(const Point& at, int i);

/// An operation of its own, because the quotient rule cancels near an axis.
constexpr ElementwiseRule direction_rule{{"hypot_slope", 22, record_binary<kernels::hypot_slope>},
                                         chain_partial<direction_partial>};

Tensor hypot_partial(const Point& at, int i) {
  return apply_floating(direction_rule, {at.x[i], at.x[1 - i]});
}

Tensor direction_partial(const Point& at, int i) {
  const Tensor across = hypot_partial(at, 1);
  return derivative_product(i == 0 ? square(across) : -across * at.y, reciprocal(hypot(at.x[0], at.x[1])));
}

constexpr ElementwiseRule pow_rule{{"pow", 70, record_pow}, chain_partial<pow_partial>};
/// The same, for an exponent that is written into the code. Fusion may repeat it.
constexpr ElementwiseRule short_pow_rule{{"pow", 4, record_pow}, chain_partial<pow_partial>};
constexpr ElementwiseRule sqrt_rule{{"sqrt", 8, record_unary<ir::sqrt, kernels::sqrt>}, chain<sqrt_slope>};
constexpr ElementwiseRule hypot_rule{{"hypot", 14, record_binary<kernels::hypot>},
                                     chain_partial<hypot_partial>};

}  // namespace

Tensor pow(const Tensor& base, const Tensor& exponent) {
  Tensors operands = promote("pow", Domain::numeric, {base, exponent});
  const DType dtype = operands[0].dtype();
  // Other exponents stay launch arguments, so that changing one compiles nothing.
  const auto known = known_scalar(exponent);
  if (base.is_weak() || !known || known->imag() != 0 || !kernels::has_short_power(known->real())) {
    return apply(pow_rule, dtype, std::move(operands));
  }
  if (known->real() == 1) return operands[0];
  if (known->real() == 2) return square(operands[0]);
  return apply(short_pow_rule, dtype, {operands[0], literal(known->real(), dtype)});
}

Tensor sqrt(const Tensor& x) { return apply_promoted(sqrt_rule, Domain::inexact, {x}); }

Tensor hypot(const Tensor& a, const Tensor& b) {
  return apply_promoted(hypot_rule, Domain::floating, {a, b});
}

}  // namespace jacana
