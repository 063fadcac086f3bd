// The incomplete gamma and beta functions.
#include "kernels/math/special/incomplete.hpp"

#include "jacana/special.hpp"
#include "runtime/primitives/rule_parts.hpp"

// The slope of a density is the density times that of its logarithm. At an end of the domain that is zero
// times infinity, so there the rules take the slope of the plain formula, whose powers have the right limits.
namespace jacana::special {
using namespace ops;
namespace {

Tensor power_slope(const Tensor& base, const Tensor& exponent) {
  return derivative_product(exponent, pow(base, shifted(exponent, -1)));
}

Tensor gamma_density_partial(const Point& at, int i) {
  if (i == 0) refuse_derivative("gammainc", "a");
  const Tensor power = shifted(at.x[0], -1);
  const Tensor& x = at.x[1];
  const Tensor at_end = derivative_product(power_slope(x, power) - pow(x, power), exp(-x - gammaln(at.x[0])));
  const Tensor log_slope = constant_where(isinf(x), -1, (power - x) / x);
  return where(equals(x, 0), at_end, derivative_product(at.y, log_slope));
}

Tensor beta_density_partial(const Point& at, int i) {
  if (i < 2) refuse_derivative("betainc", i == 0 ? "a" : "b");
  const Tensor left = shifted(at.x[0], -1);
  const Tensor right = shifted(at.x[1], -1);
  const Tensor& x = at.x[2];
  const Tensor rest = one_minus(x);
  const Tensor unscaled = derivative_product(power_slope(x, left), pow(rest, right)) -
                          derivative_product(pow(x, left), power_slope(rest, right));
  const Tensor at_end = derivative_product(unscaled, exp(-betaln(at.x[0], at.x[1])));
  return where(equals(x, 0) | equals(x, 1), at_end, derivative_product(at.y, left / x - right / rest));
}

constexpr ElementwiseRule gamma_density_rule{
    .function = {"gamma_density", 200, record_binary<kernels::gamma_density>},
    .jvp = chain_partial<gamma_density_partial>,
    .regularity = {.poles = Poles::not_positive, .pole_operands = 0b10}};
constexpr ElementwiseRule beta_density_rule{
    .function = {"beta_density", 450, record_ternary<kernels::beta_density>},
    .jvp = chain_partial<beta_density_partial>,
    .regularity = {.poles = Poles::anywhere, .pole_operands = 0b100}};

Tensor gammainc_partial(const Point& at, int i) {
  if (i == 0) refuse_derivative("gammainc", "a");
  return apply_floating(gamma_density_rule, {at.x[0], at.x[1]});
}

Tensor gammaincc_partial(const Point& at, int i) {
  if (i == 0) refuse_derivative("gammaincc", "a");
  return -gammainc_partial(at, i);
}

Tensor betainc_partial(const Point& at, int i) {
  if (i < 2) refuse_derivative("betainc", i == 0 ? "a" : "b");
  return apply_floating(beta_density_rule, {at.x[0], at.x[1], at.x[2]});
}

constexpr ElementwiseRule gammainc_rule{.function = {"gammainc", 800, record_binary<kernels::gammainc>},
                                        .jvp = chain_partial<gammainc_partial>,
                                        .regularity = {.poles = Poles::not_positive, .pole_operands = 0b10}};
constexpr ElementwiseRule gammaincc_rule{.function = {"gammaincc", 800, record_binary<kernels::gammaincc>},
                                         .jvp = chain_partial<gammaincc_partial>,
                                         .regularity = {.poles = Poles::not_positive, .pole_operands = 0b10}};
constexpr ElementwiseRule betainc_rule{.function = {"betainc", 1000, record_ternary<kernels::betainc>},
                                       .jvp = chain_partial<betainc_partial>,
                                       .regularity = {.poles = Poles::anywhere, .pole_operands = 0b100}};

}  // namespace

Tensor gammainc(const Tensor& a, const Tensor& x) { return apply_floating(gammainc_rule, {a, x}); }
Tensor gammaincc(const Tensor& a, const Tensor& x) { return apply_floating(gammaincc_rule, {a, x}); }

Tensor betainc(const Tensor& a, const Tensor& b, const Tensor& x) {
  return apply_floating(betainc_rule, {a, b, x});
}

}  // namespace jacana::special
