// The logistic function, and the logarithms that go with it in likelihoods.
#include "kernels/math/special/logistic.hpp"

#include <numbers>

#include "jacana/activations.hpp"
#include "jacana/special.hpp"
#include "kernels/math/elementary/logarithm.hpp"
#include "runtime/primitives/rule_parts.hpp"

namespace jacana {
using namespace ops;
using special::expit;
namespace {

Tensor expit_curvature(const Tensor& x, const Tensor& y) { return tanh(scaled(-0.5, x)) * y; }

/// An operation of its own, because y (1 - y) cancels on the right.
constexpr ElementwiseRule expit_slope_rule{{"expit_slope", 24, record_real<kernels::expit_slope>},
                                           chain<expit_curvature>};

Scalar record_variance(Scalar p) { return fma(-p, p, p); }
Tensor variance_slope(const Tensor& p, const Tensor& /*y*/) { return one_minus(p + p); }

/// p (1 - p), whose slope by the product rule would cancel at a half.
constexpr ElementwiseRule variance_rule{{"bernoulli_variance", 2, record_real<record_variance>},
                                        chain<variance_slope>};

Tensor expit_slope(const Tensor& x, const Tensor& /*y*/) { return apply_floating(expit_slope_rule, {x}); }
Tensor logit_slope(const Tensor& p, const Tensor& /*y*/) {
  return reciprocal(apply_floating(variance_rule, {p}));
}
Tensor softplus_slope(const Tensor& x, const Tensor& /*y*/) { return expit(x); }
Tensor silu_slope(const Tensor& x, const Tensor& y) {
  return expit(x) + derivative_product(x, expit_slope(x, y));
}

/// 1 + tanh(u) is 2 expit(2 u), which does not cancel on the left. 2 u is x times a polynomial with these.
constexpr double gelu_linear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double gelu_cubic = 0.044715 * gelu_linear;
/// Beyond this the gate is 0 or 1 in every dtype.
constexpr double gelu_reach = 30;

Scalar gelu_tanh_value(Scalar x) {
  return max(x, -gelu_reach) * kernels::expit(x * ((x * x * gelu_cubic) + gelu_linear));
}

Tensor gelu_tanh_slope(const Tensor& x, const Tensor& y) {
  const Tensor near = clip(x, literal_like(-gelu_reach, x), literal_like(gelu_reach, x));
  const Tensor cubic = scaled(gelu_cubic, square(near));
  const Tensor argument = near * shifted(cubic, gelu_linear);
  return expit(argument) + (near * shifted(scaled(3, cubic), gelu_linear) * expit_slope(argument, y));
}

/// Equal infinities have no difference: two of +inf share the slope, and two of -inf have none.
Tensor logaddexp_partial(const Point& at, int i) {
  const Tensor& x = at.x[i];
  const Tensor& other = at.x[1 - i];
  return expit(where(isinf(x) & (x == other), minimum(x, literal_like(0, x)), x - other));
}

template <Scalar (*logarithm)(Scalar)>
Scalar times_logarithm(Scalar x, Scalar y) {
  return select((x == 0) & (y == y), 0, x * logarithm(y));
}

/// x / y, but 0 along x = 0, where the function is constant.
Tensor weighted_reciprocal(const Tensor& x, const Tensor& y) {
  return constant_where(equals(x, 0) & equals(y, 0), 0, x / y);
}

Tensor xlogy_partial(const Point& at, int i) {
  return i == 0 ? log(at.x[1]) : weighted_reciprocal(at.x[0], at.x[1]);
}

Tensor xlog1py_partial(const Point& at, int i) {
  return i == 0 ? log1p(at.x[1]) : weighted_reciprocal(at.x[0], shifted(at.x[1], 1));
}

constexpr ElementwiseRule expit_rule{
    {"expit", 24, record_real<kernels::expit>}, chain<expit_slope>, nullptr, {.range = Range::positive}};
constexpr ElementwiseRule logit_rule{
    {"logit", 44, record_real<kernels::logit>}, chain<logit_slope>, nullptr, {.poles = Poles::anywhere}};
constexpr ElementwiseRule softplus_rule{.function = {"softplus", 48, record_real<kernels::softplus>},
                                        .jvp = chain<softplus_slope>,
                                        .regularity = {.range = Range::positive}};
constexpr ElementwiseRule silu_rule{{"silu", 26, record_real<kernels::silu>}, chain<silu_slope>};
constexpr ElementwiseRule gelu_tanh_rule{{"gelu_tanh", 32, record_real<gelu_tanh_value>},
                                         chain<gelu_tanh_slope>};
constexpr ElementwiseRule logaddexp_rule{{"logaddexp", 52, record_binary<kernels::logaddexp>},
                                         chain_partial<logaddexp_partial>};
constexpr ElementwiseRule xlogy_rule{
    .function = {"xlogy", 24, record_binary<times_logarithm<kernels::log>>},
    .jvp = chain_partial<xlogy_partial>,
    .regularity = {.poles = Poles::not_positive, .pole_operands = 0b11, .absorbing_operands = 0b01}};
constexpr ElementwiseRule xlog1py_rule{
    .function = {"xlog1py", 32, record_binary<times_logarithm<kernels::log1p>>},
    .jvp = chain_partial<xlog1py_partial>,
    .regularity = {.poles = Poles::not_positive, .pole_operands = 0b11, .absorbing_operands = 0b01}};

}  // namespace

Tensor special::expit(const Tensor& x) { return apply_floating(expit_rule, {x}); }
Tensor special::logit(const Tensor& p) { return apply_floating(logit_rule, {p}); }
Tensor special::xlogy(const Tensor& x, const Tensor& y) { return apply_floating(xlogy_rule, {x, y}); }
Tensor special::xlog1py(const Tensor& x, const Tensor& y) { return apply_floating(xlog1py_rule, {x, y}); }
Tensor nn::softplus(const Tensor& x) { return apply_floating(softplus_rule, {x}); }
Tensor nn::silu(const Tensor& x) { return apply_floating(silu_rule, {x}); }
Tensor nn::gelu_tanh(const Tensor& x) { return apply_floating(gelu_tanh_rule, {x}); }
Tensor logaddexp(const Tensor& a, const Tensor& b) { return apply_floating(logaddexp_rule, {a, b}); }

}  // namespace jacana
