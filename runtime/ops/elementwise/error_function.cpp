// The error function and the normal distribution.
#include "kernels/math/special/error_function.hpp"

#include <numbers>

#include "jacana/activations.hpp"
#include "jacana/special.hpp"
#include "runtime/primitives/rule_parts.hpp"

namespace jacana {
using namespace ops;
using namespace special;
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::sqrt2;

Tensor erf_curvature(const Tensor& x, const Tensor& y) { return scaled(-2, derivative_product(x, y)); }
Tensor density_slope(const Tensor& x, const Tensor& y) { return derivative_product(-x, y); }
Tensor erfinv_curvature(const Tensor& x, const Tensor& y) { return scaled(2, erfinv(x)) * y * y; }
Tensor ndtri_curvature(const Tensor& p, const Tensor& y) { return ndtri(p) * y * y; }
Tensor ratio_slope(const Tensor& n, const Tensor& x, const Tensor& y);

constexpr ElementwiseRule erf_slope_rule{{"erf_slope", 20, record_real<kernels::erf_slope>},
                                         chain<erf_curvature>};
constexpr ElementwiseRule density_rule{{"normal_density", 20, record_real<kernels::normal_density>},
                                       chain<density_slope>};
constexpr ElementwiseRule erfinv_slope_rule{
    .function = {"erfinv_slope", 70, record_real<kernels::erfinv_slope>},
    .jvp = chain<erfinv_curvature>,
    .regularity = {.poles = Poles::anywhere}};
constexpr ElementwiseRule ndtri_slope_rule{.function = {"ndtri_slope", 70, record_real<kernels::ndtri_slope>},
                                           .jvp = chain<ndtri_curvature>,
                                           .regularity = {.poles = Poles::anywhere}};
constexpr ElementwiseRule ratio_rule{{"erfcx_ratio", 100, record_binary<kernels::erfcx_ratio>},
                                     chain_at_order<ratio_slope>};

Tensor ratio_slope(const Tensor& n, const Tensor& x, const Tensor& y) {
  return y * (apply_floating(ratio_rule, {shifted(n, 1), x}) - y);
}

/// The slope of log(erfcx(x)) for x >= 0.
Tensor log_erfcx_slope(const Tensor& x) { return apply_floating(ratio_rule, {literal_like(1, x), x}); }

Tensor density(const Tensor& x) { return apply_floating(density_rule, {x}); }

Tensor erf_slope(const Tensor& x, const Tensor& /*y*/) { return apply_floating(erf_slope_rule, {x}); }
Tensor erfc_slope(const Tensor& x, const Tensor& y) { return -erf_slope(x, y); }

Tensor erfcx_slope(const Tensor& x, const Tensor& y) {
  const Tensor left = is_negative(x);
  return where(left, shifted((x + x) * y, -2 * inv_sqrtpi), y * log_erfcx_slope(constant_where(left, 0, x)));
}

Tensor erfinv_slope(const Tensor& x, const Tensor& /*y*/) { return apply_floating(erfinv_slope_rule, {x}); }
Tensor ndtr_slope(const Tensor& x, const Tensor& /*y*/) { return density(x); }

Tensor log_ndtr_slope(const Tensor& x, const Tensor& /*y*/) {
  // On the left the function is log(erfcx(-x / sqrt(2)) / 2) - x^2 / 2.
  const Tensor left = is_negative(x);
  const Tensor mirrored = where(left, scaled(-sqrt2 / 2, x), literal_like(0, x));
  return where(left, scaled(-sqrt2 / 2, log_erfcx_slope(mirrored)) - x, density(x) / ndtr(x));
}

Tensor ndtri_slope(const Tensor& p, const Tensor& /*y*/) { return apply_floating(ndtri_slope_rule, {p}); }

Tensor gelu_slope(const Tensor& x, const Tensor& /*y*/) {
  return ndtr(x) + derivative_product(x, density(x));
}

constexpr ElementwiseRule erf_rule{{"erf", 44, record_real<kernels::erf>}, chain<erf_slope>};
constexpr ElementwiseRule erfc_rule{
    {"erfc", 42, record_real<kernels::erfc>}, chain<erfc_slope>, nullptr, {.range = Range::positive}};
constexpr ElementwiseRule erfcx_rule{
    {"erfcx", 24, record_real<kernels::erfcx>}, chain<erfcx_slope>, nullptr, {.range = Range::positive}};
constexpr ElementwiseRule erfinv_rule{
    {"erfinv", 42, record_real<kernels::erfinv>}, chain<erfinv_slope>, nullptr, {.poles = Poles::anywhere}};
constexpr ElementwiseRule ndtr_rule{
    {"ndtr", 44, record_real<kernels::ndtr>}, chain<ndtr_slope>, nullptr, {.range = Range::positive}};
constexpr ElementwiseRule log_ndtr_rule{{"log_ndtr", 76, record_real<kernels::log_ndtr>},
                                        chain<log_ndtr_slope>};
constexpr ElementwiseRule ndtri_rule{
    {"ndtri", 46, record_real<kernels::ndtri>}, chain<ndtri_slope>, nullptr, {.poles = Poles::anywhere}};
constexpr ElementwiseRule gelu_rule{{"gelu", 46, record_real<kernels::gelu>}, chain<gelu_slope>};

}  // namespace

Tensor special::erf(const Tensor& x) { return apply_floating(erf_rule, {x}); }
Tensor special::erfc(const Tensor& x) { return apply_floating(erfc_rule, {x}); }
Tensor special::erfcx(const Tensor& x) { return apply_floating(erfcx_rule, {x}); }
Tensor special::erfinv(const Tensor& x) { return apply_floating(erfinv_rule, {x}); }
Tensor special::ndtr(const Tensor& x) { return apply_floating(ndtr_rule, {x}); }
Tensor special::log_ndtr(const Tensor& x) { return apply_floating(log_ndtr_rule, {x}); }
Tensor special::ndtri(const Tensor& p) { return apply_floating(ndtri_rule, {p}); }
Tensor nn::gelu(const Tensor& x) { return apply_floating(gelu_rule, {x}); }

}  // namespace jacana
