// logsumexp and its relatives, each with a derivative rule of its own.
#include <limits>

#include "jacana/creation.hpp"
#include "jacana/manipulation.hpp"
#include "jacana/nn.hpp"
#include "runtime/core/context.hpp"
#include "runtime/ops/reduced_axes.hpp"
#include "runtime/primitives/reduce.hpp"
#include "runtime/primitives/rule_parts.hpp"
#include "runtime/primitives/tangent_rule.hpp"

namespace jacana {
namespace {

using namespace ops;
using ir::Reducer;

constexpr double infinity = std::numeric_limits<double>::infinity();

/// The exponentials of a line, scaled by its greatest. They are summed apart from the ones that the greatest
/// entries give, so that log1p sees the small terms whole.
struct Exponentials {
  Exponentials(const Tensor& input, const AxisList& axes) {
    const Tensor x = stop_gradient(input);
    peak = reduced(x, Reducer::max, axes);
    const Tensor is_peak = x == peak;
    at_peak = cast(is_peak, x.dtype());
    peaks = reduced(at_peak, Reducer::sum, axes);
    shifted_x = constant_where(is_peak, 0, x - peak);
    terms = exp(shifted_x);
    excess = reduced(terms - at_peak, Reducer::sum, axes) + shifted(peaks, -1);
  }

  Tensor is_impossible() const { return peak == literal_like(-infinity, peak); }

  Tensor peak;
  Tensor at_peak;
  Tensor peaks;
  Tensor shifted_x;
  Tensor terms;
  /// The sum of the terms, less 1.
  Tensor excess;
};

/// `value`, a function that mixes the elements of `x` along these axes, with a derivative rule of its own.
Tensor with_rule_along(const Tensor& x, const AxisList& axes, const Tensor& value, Range range,
                       Tensor (*tangent)(const Tensor& x, const Tensor& dx, const AxisList& axes)) {
  trace::Regularity regularity{.range = range, .mixed_axes = 0};
  for (const int axis : axes) regularity.mixed_axes |= std::uint64_t{1} << (x.ndim() - 1 - axis);
  const auto rule = [axes, tangent, rank = x.ndim()](const trace::Equation& at, const Tensors& dx) {
    AxisList after_batch = axes;
    for (int& axis : after_batch) axis += dx[0].ndim() - rank;
    return tangent(at.inputs[0], dx[0], after_batch);
  };
  return with_tangent_rule({"softmax", regularity, trace::first_inputs(1)}, {x, value}, rule);
}

Tensor weighted_total(const Tensor& dx, const Tensor& weights, const AxisList& axes) {
  return derivative_total(derivative_product(dx, weights), axes);
}

/// dx less its mean under the weights. Measuring from the greatest entry first changes nothing in exact
/// arithmetic, and keeps 1 - weight from cancelling there.
Tensor centred(const Tensor& x, const Tensor& dx, const Tensor& weights, const AxisList& axes) {
  const Exponentials parts(x, axes);
  const Tensor relative = derivative_sum(
      dx, -derivative_product(weighted_total(dx, parts.at_peak, axes), reciprocal(parts.peaks)));
  return derivative_sum(relative, -weighted_total(relative, weights, axes));
}

Tensor weights_of(const Tensor& x, const AxisList& axes) {
  const Exponentials parts(x, axes);
  const Tensor scale = constant_where(parts.is_impossible(), 0, reciprocal(shifted(parts.excess, 1)));
  return with_rule_along(x, axes, parts.terms * scale, Range::positive,
                         [](const Tensor& u, const Tensor& du, const AxisList& along) {
                           const Tensor weights = weights_of(u, along);
                           return derivative_product(centred(u, du, weights, along), weights);
                         });
}

Tensor log_weights_of(const Tensor& x, const AxisList& axes) {
  const Exponentials parts(x, axes);
  const Tensor value = parts.shifted_x - constant_where(parts.is_impossible(), infinity, log1p(parts.excess));
  return with_rule_along(x, axes, value, Range::any,
                         [](const Tensor& u, const Tensor& du, const AxisList& along) {
                           return centred(u, du, weights_of(u, along), along);
                         });
}

Tensor log_total_of(const Tensor& x, const AxisList& axes) {
  const Exponentials parts(x, axes);
  const Tensor value = parts.peak + log1p(maximum(parts.excess, literal_like(0, x)));
  return with_rule_along(x, axes, value, Range::any,
                         [](const Tensor& u, const Tensor& du, const AxisList& along) {
                           return weighted_total(du, weights_of(u, along), along);
                         });
}

Tensor in_working_dtype(std::string_view operation, Tensor (*f)(const Tensor&, const AxisList&),
                        const Tensor& x, const Axes& axes) {
  const trace::Within within(operation);
  const Tensor values = asarray(promote(operation, Domain::floating, {x})[0]);
  return cast(f(cast(values, working_dtype(values.dtype())), ReducedAxes(operation, x, axes, true).list()),
              values.dtype());
}

}  // namespace

Tensor special::logsumexp(const Tensor& x, const ReduceOptions& options) {
  const ReducedAxes axes("logsumexp", x, options.axis, options.keepdims);
  return axes.finish(in_working_dtype("logsumexp", log_total_of, x, options.axis));
}

Tensor nn::softmax(const Tensor& x, const SoftmaxOptions& options) {
  return in_working_dtype("softmax", weights_of, x, options.axis);
}

Tensor nn::log_softmax(const Tensor& x, const SoftmaxOptions& options) {
  return in_working_dtype("log_softmax", log_weights_of, x, options.axis);
}

}  // namespace jacana
