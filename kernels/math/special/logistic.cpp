#include "kernels/math/special/logistic.hpp"

#include "kernels/math/elementary/exponential.hpp"
#include "kernels/math/elementary/logarithm.hpp"

namespace jacana::kernels {
namespace {

/// exp(-|x|).
Scalar decay(Scalar x) { return exp(x | -0.0); }

}  // namespace

Scalar expit(Scalar x) { return select(x < 0, decay(x), 1) / (1 + decay(x)); }

Scalar expit_slope(Scalar x) { return decay(x) / fma(decay(x), decay(x) + 2, 1); }

Scalar silu(Scalar x) {
  // Far left, the exponential underflows before the product does.
  return where_rare(x < std::log(format_of(x).least_normal()), x * expit(x), [&] {
    constexpr int headroom = 16;
    return max(x, -1000) * scaled_exp({x}, headroom) * std::ldexp(1.0, -headroom);
  });
}

Scalar softplus(Scalar x) { return max(x, 0) + log1p(decay(x)); }

Scalar logit(Scalar p) {
  // The odds of the likelier side, less one, keep their accuracy near p = 1/2.
  const Scalar lead = fma(p, 2, -1);
  const Scalar unlikely = min(1 - p, p);
  const Scalar usual = log1p(abs(lead) / unlikely);
  const Scalar overflows = unlikely < format_of(p).least_normal();
  return copysign(where_rare(overflows, usual, [&] { return log(unlikely); }), lead);
}

}  // namespace jacana::kernels
