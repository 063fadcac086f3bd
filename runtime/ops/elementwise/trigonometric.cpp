// Circular functions and their inverses.
#include "kernels/math/elementary/trigonometric.hpp"

#include "runtime/primitives/rule_parts.hpp"

namespace jacana {
using namespace ops;
namespace {

Tensor sin_slope(const Tensor& x, const Tensor& /*y*/) { return cos(x); }
Tensor cos_slope(const Tensor& x, const Tensor& /*y*/) { return -sin(x); }

Tensor tan_slope(const Tensor& x, const Tensor& y) {
  // Far from the real axis, 1 + tan^2 cancels.
  return is_complex(x.dtype()) ? square(reciprocal(cos(x))) : shifted(square(y), 1);
}

Tensor asin_slope(const Tensor& x, const Tensor& /*y*/) {
  if (!is_complex(x.dtype())) return reciprocal(sqrt(one_minus_square(x)));
  // The roots of 1 - x and 1 + x, with the sign of a zero kept for the branch cuts.
  const Tensor below = make_complex(one_minus(real(x)), -imag(x));
  const Tensor above = make_complex(shifted(real(x), 1), imag(x));
  return reciprocal(sqrt(below) * sqrt(above));
}

Tensor acos_slope(const Tensor& x, const Tensor& y) { return -asin_slope(x, y); }

Tensor atan_slope(const Tensor& x, const Tensor& /*y*/) { return reciprocal(shifted(square(x), 1)); }

Tensor atan2_partial(const Point& at, int i) {
  const Tensor radius = hypot(at.x[0], at.x[1]);
  const Tensor across = i == 0 ? at.x[1] : -at.x[0];
  return constant_where(isinf(radius), 0, across / radius / radius);
}

constexpr ElementwiseRule sin_rule{{"sin", 24, record_unary<kernels::sin, kernels::sin>}, chain<sin_slope>};
constexpr ElementwiseRule cos_rule{{"cos", 24, record_unary<kernels::cos, kernels::cos>}, chain<cos_slope>};
constexpr ElementwiseRule tan_rule{{"tan", 32, record_unary<kernels::tan, kernels::tan>}, chain<tan_slope>};
constexpr ElementwiseRule asin_rule{.function = {"asin", 26, record_unary<kernels::asin, kernels::asin>},
                                    .jvp = chain<asin_slope>,
                                    .regularity = {.poles = Poles::anywhere}};
constexpr ElementwiseRule acos_rule{.function = {"acos", 30, record_unary<kernels::acos, kernels::acos>},
                                    .jvp = chain<acos_slope>,
                                    .regularity = {.poles = Poles::anywhere}};
constexpr ElementwiseRule atan_rule{{"atan", 26, record_unary<kernels::atan, kernels::atan>},
                                    chain<atan_slope>};
constexpr ElementwiseRule atan2_rule{.function = {"atan2", 36, record_binary<kernels::atan2>},
                                     .jvp = chain_partial<atan2_partial>,
                                     .regularity = {.poles = Poles::anywhere, .pole_operands = 0b11}};

}  // namespace

Tensor sin(const Tensor& x) { return apply_promoted(sin_rule, Domain::inexact, {x}); }
Tensor cos(const Tensor& x) { return apply_promoted(cos_rule, Domain::inexact, {x}); }
Tensor tan(const Tensor& x) { return apply_promoted(tan_rule, Domain::inexact, {x}); }
Tensor asin(const Tensor& x) { return apply_promoted(asin_rule, Domain::inexact, {x}); }
Tensor acos(const Tensor& x) { return apply_promoted(acos_rule, Domain::inexact, {x}); }
Tensor atan(const Tensor& x) { return apply_promoted(atan_rule, Domain::inexact, {x}); }
Tensor atan2(const Tensor& y, const Tensor& x) {
  return apply_promoted(atan2_rule, Domain::floating, {y, x});
}

}  // namespace jacana
