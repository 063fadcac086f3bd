// Exponentials and logarithms.
#include "kernels/math/elementary/exponential.hpp"

#include <numbers>

#include "kernels/math/elementary/logarithm.hpp"
#include "runtime/primitives/rule_parts.hpp"

namespace jacana {
using namespace ops;
namespace {

Tensor exp_slope(const Tensor& /*x*/, const Tensor& y) { return y; }
Tensor expm1_slope(const Tensor& x, const Tensor& /*y*/) { return exp(x); }
Tensor log_slope(const Tensor& x, const Tensor& /*y*/) { return reciprocal(x); }
Tensor log1p_slope(const Tensor& x, const Tensor& /*y*/) { return reciprocal(shifted(x, 1)); }
Tensor log2_slope(const Tensor& x, const Tensor& /*y*/) { return literal_like(std::numbers::log2e, x) / x; }
Tensor log10_slope(const Tensor& x, const Tensor& /*y*/) { return literal_like(std::numbers::log10e, x) / x; }

constexpr ElementwiseRule exp_rule{.function = {"exp", 16, record_unary<kernels::exp, kernels::exp>},
                                   .jvp = chain<exp_slope>,
                                   .regularity = {.range = Range::positive}};
constexpr ElementwiseRule expm1_rule{{"expm1", 22, record_unary<kernels::expm1, kernels::expm1>},
                                     chain<expm1_slope>};
constexpr ElementwiseRule log_rule{.function = {"log", 20, record_unary<kernels::log, kernels::log>},
                                   .jvp = chain<log_slope>,
                                   .regularity = {.poles = Poles::infinite}};
constexpr ElementwiseRule log1p_rule{.function = {"log1p", 28, record_unary<kernels::log1p, kernels::log1p>},
                                     .jvp = chain<log1p_slope>,
                                     .regularity = {.range = Range::base, .poles = Poles::not_positive}};
constexpr ElementwiseRule log2_rule{.function = {"log2", 22, record_unary<kernels::log2, kernels::log2>},
                                    .jvp = chain<log2_slope>,
                                    .regularity = {.poles = Poles::infinite}};
constexpr ElementwiseRule log10_rule{.function = {"log10", 23, record_unary<kernels::log10, kernels::log10>},
                                     .jvp = chain<log10_slope>,
                                     .regularity = {.poles = Poles::infinite}};

}  // namespace

Tensor exp(const Tensor& x) { return apply_promoted(exp_rule, Domain::inexact, {x}); }
Tensor expm1(const Tensor& x) { return apply_promoted(expm1_rule, Domain::inexact, {x}); }
Tensor log(const Tensor& x) { return apply_promoted(log_rule, Domain::inexact, {x}); }
Tensor log1p(const Tensor& x) { return apply_promoted(log1p_rule, Domain::inexact, {x}); }
Tensor log2(const Tensor& x) { return apply_promoted(log2_rule, Domain::inexact, {x}); }
Tensor log10(const Tensor& x) { return apply_promoted(log10_rule, Domain::inexact, {x}); }

}  // namespace jacana
