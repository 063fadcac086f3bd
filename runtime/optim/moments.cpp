#include "runtime/optim/moments.hpp"

#include "jacana/dtype_info.hpp"
#include "kernels/math/elementary/power.hpp"
#include "runtime/primitives/rule_parts.hpp"

namespace jacana::optim {
namespace {

using namespace ops;
using kernels::where_rare;

Scalar root(Scalar mean_square) { return select(mean_square < 0, -mean_square, sqrt(abs(mean_square))); }

/// Operands: the mean, the gradient, and the gradient's share.
Element record_mean(Arguments x, DType result) {
  const Scalar mean = x[0].real;
  const Scalar gradient = x[1].real;
  const Scalar share = x[2].real;
  const Scalar change = gradient - mean;
  return {result, where_rare(kernels::is_inf(change), mean + share * change,
                             [&] { return (mean - share * mean) + share * gradient; })};
}

/// Operands: the mean square, the gradient, the share of each, and the least mean square to keep as it is.
Element record_mean_square(Arguments x, DType result) {
  const Scalar before = x[0].real;
  const Scalar gradient = x[1].real;
  const Scalar least = x[4].real;
  const Scalar plain = x[2].real * before + x[3].real * gradient * gradient;
  const auto fits = [&](Scalar square) { return (square >= least) & (square < kernels::infinity); };
  return {result, where_rare((before < 0) | ~fits(plain), plain, [&] {
            const Scalar exact = kernels::hypot(sqrt(x[2].real) * root(before), sqrt(x[3].real) * gradient);
            const Scalar length = min(kernels::format_of(exact).largest(), exact);
            return select(fits(length * length) | (length == 0), length * length, -length);
          })};
}

constexpr ElementwiseRule mean_rule{{"next_mean", 5, record_mean}};
constexpr ElementwiseRule mean_square_rule{{"next_mean_square", 8, record_mean_square}};
constexpr ElementwiseRule root_rule{{"root_of", 8, record_real<root>}};

/// `values` followed by `numbers` in their dtype. The numbers are passed at launch.
Tensor applied(const ElementwiseRule& rule, Tensors values, std::initializer_list<double> numbers) {
  values.insert(values.end(), numbers.begin(), numbers.end());
  return apply_floating(rule, std::move(values));
}

}  // namespace

Tensor next_mean(const Tensor& mean, const Tensor& gradient, double beta) {
  return applied(mean_rule, {mean, gradient}, {1 - beta});
}

Tensor next_mean_square(const Tensor& mean_square, const Tensor& gradient, double beta, double eps) {
  const FloatInfo info = finfo(gradient.dtype());
  const bool underflow_shows = eps * info.eps < std::sqrt(info.smallest_normal / (1 - beta));
  return applied(mean_square_rule, {mean_square, gradient},
                 {beta, 1 - beta, underflow_shows ? info.smallest_normal : 0});
}

Tensor root_of(const Tensor& mean_square) { return applied(root_rule, {mean_square}, {}); }

}  // namespace jacana::optim
