// Hyperbolic functions and their inverses.
#include "kernels/math/elementary/exponential.hpp"
#include "kernels/math/elementary/logarithm.hpp"
#include "runtime/primitives/rule_parts.hpp"

namespace jacana {
using namespace ops;
namespace {

Tensor sinh_slope(const Tensor& x, const Tensor& /*y*/) { return cosh(x); }
Tensor cosh_slope(const Tensor& x, const Tensor& /*y*/) { return sinh(x); }

Tensor sech_squared_slope(const Tensor& x, const Tensor& y) { return scaled(-2, tanh(x)) * y; }

/// An operation of its own, because 1 - tanh^2 cancels in the tails.
constexpr ElementwiseRule sech_squared_rule{
    {"sech_squared", 24, record_unary<kernels::sech_squared, kernels::sech_squared>},
    chain<sech_squared_slope>};

Tensor tanh_slope(const Tensor& x, const Tensor& /*y*/) { return apply(sech_squared_rule, x.dtype(), {x}); }

Tensor asinh_slope(const Tensor& x, const Tensor& /*y*/) {
  if (!is_complex(x.dtype())) return reciprocal(hypot(x, literal_like(1, x)));
  // The roots of 1 + i x and 1 - i x, with the sign of a zero kept for the branch cuts.
  const Tensor left = make_complex(one_minus(imag(x)), real(x));
  const Tensor right = make_complex(shifted(imag(x), 1), -real(x));
  return reciprocal(sqrt(left) * sqrt(right));
}

Tensor acosh_slope(const Tensor& x, const Tensor& /*y*/) {
  // Subtracting, unlike adding, keeps the sign of a zero imaginary part.
  return reciprocal(sqrt(x - literal_like(1, x))) * reciprocal(sqrt(x - literal_like(-1, x)));
}

Tensor atanh_slope(const Tensor& x, const Tensor& /*y*/) {
  return reciprocal(is_complex(x.dtype()) ? one_minus(x) * shifted(x, 1) : one_minus_square(x));
}

constexpr ElementwiseRule sinh_rule{{"sinh", 28, record_unary<kernels::sinh, kernels::sinh>},
                                    chain<sinh_slope>};
constexpr ElementwiseRule cosh_rule{.function = {"cosh", 24, record_unary<kernels::cosh, kernels::cosh>},
                                    .jvp = chain<cosh_slope>,
                                    .regularity = {.range = Range::positive}};
constexpr ElementwiseRule tanh_rule{{"tanh", 24, record_unary<kernels::tanh, kernels::tanh>},
                                    chain<tanh_slope>};
constexpr ElementwiseRule asinh_rule{{"asinh", 50, record_unary<kernels::asinh, kernels::asinh>},
                                     chain<asinh_slope>};
constexpr ElementwiseRule acosh_rule{.function = {"acosh", 44, record_unary<kernels::acosh, kernels::acosh>},
                                     .jvp = chain<acosh_slope>,
                                     .regularity = {.poles = Poles::anywhere}};
constexpr ElementwiseRule atanh_rule{.function = {"atanh", 40, record_unary<kernels::atanh, kernels::atanh>},
                                     .jvp = chain<atanh_slope>,
                                     .regularity = {.poles = Poles::anywhere}};

}  // namespace

Tensor sinh(const Tensor& x) { return apply_promoted(sinh_rule, Domain::inexact, {x}); }
Tensor cosh(const Tensor& x) { return apply_promoted(cosh_rule, Domain::inexact, {x}); }
Tensor tanh(const Tensor& x) { return apply_promoted(tanh_rule, Domain::inexact, {x}); }
Tensor asinh(const Tensor& x) { return apply_promoted(asinh_rule, Domain::inexact, {x}); }
Tensor acosh(const Tensor& x) { return apply_promoted(acosh_rule, Domain::inexact, {x}); }
Tensor atanh(const Tensor& x) { return apply_promoted(atanh_rule, Domain::inexact, {x}); }

}  // namespace jacana
