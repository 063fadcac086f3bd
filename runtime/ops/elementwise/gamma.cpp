// The gamma function and its relatives.
#include "kernels/math/special/gamma.hpp"

#include <fmt/core.h>

#include "jacana/special.hpp"
#include "kernels/math/special/zeta.hpp"
#include "runtime/primitives/rule_parts.hpp"

namespace jacana::special {
using namespace ops;
namespace {

Tensor polygamma_slope(const Tensor& n, const Tensor& x, const Tensor& y);

constexpr ElementwiseRule polygamma_rule{.function = {"polygamma", 600, record_binary<kernels::polygamma>},
                                         .jvp = chain_at_order<polygamma_slope>,
                                         .regularity = {.poles = Poles::not_positive, .pole_operands = 0b10}};

Tensor polygamma_slope(const Tensor& n, const Tensor& x, const Tensor& /*y*/) {
  return apply_floating(polygamma_rule, {shifted(n, 1), x});
}

Tensor trigamma_slope(const Tensor& x, const Tensor& y) { return polygamma_slope(literal_like(1, x), x, y); }

constexpr ElementwiseRule trigamma_rule{.function = {"polygamma", 44, record_real<kernels::trigamma>},
                                        .jvp = chain<trigamma_slope>,
                                        .regularity = {.poles = Poles::not_positive}};

Tensor trigamma(const Tensor& x) { return apply_floating(trigamma_rule, {x}); }

Tensor digamma_slope(const Tensor& x, const Tensor& /*y*/) { return trigamma(x); }
Tensor gammaln_slope(const Tensor& x, const Tensor& /*y*/) { return digamma(x); }
Tensor gamma_slope(const Tensor& x, const Tensor& y) { return y * digamma(x); }

Tensor zeta_partial(const Point& at, int i) {
  if (i == 0) refuse_derivative("zeta", "x");
  return derivative_product(-at.x[0], zeta(shifted(at.x[0], 1), at.x[1]));
}

Tensor of_sum_partial(const Point& at, int i);
Tensor drop_partial(const Point& at, int i);

constexpr ElementwiseRule of_sum_rule{{"polygamma_of_sum", 600, record_ternary<kernels::polygamma_of_sum>},
                                      chain_partial<of_sum_partial>};
constexpr ElementwiseRule drop_rule{{"polygamma_drop", 1000, record_ternary<kernels::polygamma_drop>},
                                    chain_partial<drop_partial>};

Tensor of_sum_partial(const Point& at, int /*i*/) {
  return apply_floating(of_sum_rule, {shifted(at.x[0], 1), at.x[1], at.x[2]});
}

Tensor drop_partial(const Point& at, int i) {
  if (i == 2) return -of_sum_partial(at, i);
  return apply_floating(drop_rule, {shifted(at.x[0], 1), at.x[1], at.x[2]});
}

Tensor betaln_curvature(const Point& at, int i) {
  const Tensors operands = {literal_like(1, at.x[0]), at.x[0], at.x[1]};
  return i == 0 ? apply_floating(drop_rule, operands) : -apply_floating(of_sum_rule, operands);
}

constexpr ElementwiseRule betaln_slope_rule{{"betaln_slope", 150, record_binary<kernels::betaln_slope>},
                                            chain_partial<betaln_curvature>};

Tensor betaln_partial(const Point& at, int i) {
  return apply_floating(betaln_slope_rule, {at.x[i], at.x[1 - i]});
}

constexpr ElementwiseRule gamma_rule{
    {"gamma", 120, record_real<kernels::gamma>}, chain<gamma_slope>, nullptr, {.poles = Poles::not_positive}};
constexpr ElementwiseRule gammaln_rule{.function = {"gammaln", 60, record_real<kernels::gammaln>},
                                       .jvp = chain<gammaln_slope>,
                                       .regularity = {.poles = Poles::not_positive}};
constexpr ElementwiseRule digamma_rule{.function = {"digamma", 56, record_real<kernels::digamma>},
                                       .jvp = chain<digamma_slope>,
                                       .regularity = {.poles = Poles::not_positive}};
constexpr ElementwiseRule riemann_rule{{"zeta", 600, record_real<kernels::riemann_zeta>},
                                       chain_partial<zeta_partial>};
constexpr ElementwiseRule hurwitz_rule{.function = {"zeta", 600, record_binary<kernels::hurwitz_zeta>},
                                       .jvp = chain_partial<zeta_partial>,
                                       .regularity = {.poles = Poles::not_positive, .pole_operands = 0b10}};
constexpr ElementwiseRule betaln_rule{.function = {"betaln", 280, record_binary<kernels::betaln>},
                                      .jvp = chain_partial<betaln_partial>,
                                      .regularity = {.poles = Poles::not_positive, .pole_operands = 0b11}};

}  // namespace

Tensor gamma(const Tensor& x) { return apply_floating(gamma_rule, {x}); }
Tensor gammaln(const Tensor& x) { return apply_floating(gammaln_rule, {x}); }
Tensor digamma(const Tensor& x) { return apply_floating(digamma_rule, {x}); }

Tensor polygamma(const Tensor& n, const Tensor& x) {
  if (!is_integer(n.dtype())) {
    throw TypeError(
        fmt::format("polygamma: the order must be an integer, but its dtype is {}. Cast it first.",
                    to_string(n.dtype())));
  }
  const Tensor point = promote("polygamma", Domain::floating, {x})[0];
  const auto known = known_scalar(n);
  if (known == 0.0) return digamma(point);
  if (known == 1.0) return trigamma(point);
  // Half precision could round the order.
  const DType working = is_half(point.dtype()) ? float32 : point.dtype();
  return apply(polygamma_rule, point.dtype(), {cast(n, working), point});
}

Tensor zeta(const Tensor& x, const std::optional<Tensor>& q) {
  return q ? apply_floating(hurwitz_rule, {x, *q}) : apply_floating(riemann_rule, {x});
}

Tensor betaln(const Tensor& a, const Tensor& b) { return apply_floating(betaln_rule, {a, b}); }

}  // namespace jacana::special
