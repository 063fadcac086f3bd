// Modified Bessel functions. Their textbook recurrences divide by x or cancel, so each derivative is an
// operation.
#include "kernels/math/special/bessel.hpp"

#include "jacana/special.hpp"
#include "runtime/primitives/rule_parts.hpp"

namespace jacana::special {
using namespace ops;
namespace {

Tensor next_i0_derivative(const Tensor& n, const Tensor& x, const Tensor& y);
Tensor next_i0e_derivative(const Tensor& n, const Tensor& x, const Tensor& y);

constexpr ElementwiseRule i0_derivative_rule{{"i0_derivative", 300, record_binary<kernels::i0_derivative>},
                                             chain_at_order<next_i0_derivative>};
constexpr ElementwiseRule i0e_derivative_rule{{"i0e_derivative", 400, record_binary<kernels::i0e_derivative>},
                                              chain_at_order<next_i0e_derivative>};

Tensor next_i0_derivative(const Tensor& n, const Tensor& x, const Tensor& /*y*/) {
  return apply_floating(i0_derivative_rule, {shifted(n, 1), x});
}

Tensor next_i0e_derivative(const Tensor& n, const Tensor& x, const Tensor& /*y*/) {
  return apply_floating(i0e_derivative_rule, {shifted(n, 1), x});
}

Tensor i0e_derivative_at_size(int n, const Tensor& x) {
  return apply_floating(i0e_derivative_rule, {literal_like(n, x), abs(x)});
}

Tensor i1_curvature(const Tensor& x, const Tensor& y) { return next_i0_derivative(literal_like(2, x), x, y); }
Tensor i0e_curvature(const Tensor& x, const Tensor& /*y*/) { return i0e_derivative_at_size(2, x); }

/// Right of zero, i1e = i0e + i0e'.
Tensor i1e_curvature(const Tensor& x, const Tensor& /*y*/) {
  return sign(x) * (i0e_derivative_at_size(2, x) + i0e_derivative_at_size(3, x));
}

constexpr ElementwiseRule i1_slope_rule{{"i1_slope", 70, record_real<kernels::i1_slope>},
                                        chain<i1_curvature>};
constexpr ElementwiseRule i0e_slope_rule{{"i0e_slope", 70, record_real<kernels::i0e_slope>},
                                         chain<i0e_curvature>};
constexpr ElementwiseRule i1e_slope_rule{{"i1e_slope", 80, record_real<kernels::i1e_slope>},
                                         chain<i1e_curvature>};

Tensor i0_slope(const Tensor& x, const Tensor& /*y*/) { return i1(x); }
Tensor i1_slope(const Tensor& x, const Tensor& /*y*/) { return apply_floating(i1_slope_rule, {x}); }
Tensor i0e_slope(const Tensor& x, const Tensor& /*y*/) { return apply_floating(i0e_slope_rule, {x}); }
Tensor i1e_slope(const Tensor& x, const Tensor& /*y*/) { return apply_floating(i1e_slope_rule, {x}); }

constexpr ElementwiseRule i0_rule{
    {"i0", 56, record_real<kernels::i0>}, chain<i0_slope>, nullptr, {.range = Range::positive}};
constexpr ElementwiseRule i1_rule{{"i1", 58, record_real<kernels::i1>}, chain<i1_slope>};
constexpr ElementwiseRule i0e_rule{
    {"i0e", 54, record_real<kernels::i0e>}, chain<i0e_slope>, nullptr, {.range = Range::positive}};
constexpr ElementwiseRule i1e_rule{{"i1e", 56, record_real<kernels::i1e>}, chain<i1e_slope>};

}  // namespace

Tensor i0(const Tensor& x) { return apply_floating(i0_rule, {x}); }
Tensor i1(const Tensor& x) { return apply_floating(i1_rule, {x}); }
Tensor i0e(const Tensor& x) { return apply_floating(i0e_rule, {x}); }
Tensor i1e(const Tensor& x) { return apply_floating(i1e_rule, {x}); }

}  // namespace jacana::special
