#include "runtime/ops/nn/norms.hpp"

#include <fmt/core.h>

#include <numeric>

#include "jacana/dtype_info.hpp"
#include "jacana/elementwise.hpp"
#include "runtime/core/checks.hpp"
#include "runtime/core/context.hpp"
#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/reduce.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana {
namespace {

using namespace ops;

/// The operands of a norm in the dtype that it computes in.
class NormOperands {
 public:
  NormOperands(std::string_view operation, const Tensor& x, const std::optional<Tensor>& weight,
               const std::optional<Tensor>& bias, double eps)
      : eps_(eps) {
    if (!(eps >= 0)) throw ValueError(fmt::format("{}: eps is {}, but cannot be negative.", operation, eps));
    const Tensors operands = promote(operation, Domain::floating, {x, weight.value_or(1), bias.value_or(0)});
    for (const Tensor& operand : operands) check_broadcasts(operation, operand.shape(), x.shape());
    dtype_ = operands[0].dtype();
    x_ = widened(operands[0]);
    if (weight) weight_ = widened(operands[1]);
    if (bias) bias_ = widened(operands[2]);
  }

  const Tensor& x() const { return x_; }
  Tensor widened(const Tensor& value) const { return cast(value, working_dtype(dtype_)); }

  Tensor divided(const Tensor& deviation, const Tensor& variance) const {
    return deviation * reciprocal(sqrt(variance + eps_));
  }

  Tensor standardized(const Tensor& values, const std::vector<int>& axes) const {
    const Tensor deviation = values - mean(values, {axes, true});
    return divided(deviation, mean(square(deviation), {axes, true}));
  }

  Tensor scaled_and_shifted(Tensor normalized) const {
    if (weight_.defined()) normalized = normalized * weight_;
    if (bias_.defined()) normalized = normalized + bias_;
    return cast(normalized, dtype_);
  }

 private:
  double eps_;
  DType dtype_ = float64;
  Tensor x_;
  Tensor weight_;
  Tensor bias_;
};

/// PyTorch's second argument is a shape, which would pass for a weight.
void check_is_no_shape(std::string_view operation, const std::optional<Tensor>& weight, const Tensor& x) {
  if (!weight || !is_integer(weight->dtype()) || weight->ndim() != 1 || weight->size() > x.ndim() ||
      weight->size() == 0 || weight->size() == x.shape().back())
    return;
  throw TypeError(
      fmt::format("{}: the weight is a short list of integers. There is no normalized_shape: leave "
                  "it out, and give axis if that is not just the last one.",
                  operation));
}

void check_has_channels(std::string_view operation, const Tensor& x) {
  if (x.ndim() >= 2) return;
  throw ShapeError(fmt::format("{}: the input has the shape {}. Give it (batch, channels, ...).", operation,
                               to_string(x.shape())));
}

Tensor along_channels(std::string_view operation, std::string_view name, const Tensor& value,
                      const Tensor& x) {
  check_per_channel(operation, name, value.shape(), x);
  Shape shape(x.ndim() - 1, 1);
  shape[0] = value.size();
  return reshaped(value, std::move(shape));
}

NormOperands channel_operands(std::string_view operation, const Tensor& x, nn::ChannelNormOptions options) {
  check_has_channels(operation, x);
  if (options.weight) options.weight = along_channels(operation, "weight", *options.weight, x);
  if (options.bias) options.bias = along_channels(operation, "bias", *options.bias, x);
  return {operation, x, options.weight, options.bias, options.eps};
}

std::vector<int> axes_from(int first, int rank) {
  std::vector<int> axes(rank - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

}  // namespace

void ops::check_per_channel(std::string_view operation, std::string_view name, const Shape& shape,
                            const Tensor& x) {
  check_has_channels(operation, x);
  if (shape == Shape{x.shape()[1]}) return;
  throw ShapeError(
      fmt::format("{}: {} has the shape {}, but needs one number for each of the {} channels of "
                  "the input, whose shape is {}.",
                  operation, name, to_string(shape), x.shape()[1], to_string(x.shape())));
}

BatchNormalized ops::batch_normalized(const Tensor& x, const nn::ChannelNormOptions& options) {
  const trace::Within within("batch_norm");
  const NormOperands operands = channel_operands("batch_norm", x, options);
  const std::int64_t channels = x.shape()[1];
  if (x.size() == channels && channels > 0) {
    throw ValueError(
        fmt::format("batch_norm: the input of shape {} has one value for each channel, which has no "
                    "variance. Train on a larger batch, or use the running statistics.",
                    to_string(x.shape())));
  }
  std::vector<int> axes = axes_from(1, x.ndim());
  axes[0] = 0;
  const Tensor centre = mean(operands.x(), {axes, true});
  const Tensor deviation = operands.x() - centre;
  const Tensor variance = mean(square(deviation), {axes, true});
  const double count = static_cast<double>(x.size()) / static_cast<double>(channels);
  return {operands.scaled_and_shifted(operands.divided(deviation, variance)), reshaped(centre, {channels}),
          reshaped(variance, {channels}) * (count / (count - 1))};
}

Tensor nn::layer_norm(const Tensor& x, const LayerNormOptions& options) {
  const trace::Within within("layer_norm");
  check_is_no_shape("layer_norm", options.weight, x);
  const NormOperands operands("layer_norm", x, options.weight, options.bias, options.eps);
  return operands.scaled_and_shifted(
      operands.standardized(operands.x(), checked_axes("layer_norm", options.axis, x.ndim())));
}

Tensor nn::rms_norm(const Tensor& x, const RmsNormOptions& options) {
  const trace::Within within("rms_norm");
  check_is_no_shape("rms_norm", options.weight, x);
  const DType dtype = promote("rms_norm", Domain::floating, {x, options.weight.value_or(1)})[0].dtype();
  const NormOperands operands("rms_norm", x, options.weight, {},
                              options.eps.value_or(finfo(working_dtype(dtype)).eps));
  const ReduceOptions over{checked_axes("rms_norm", options.axis, x.ndim()), true};
  return operands.scaled_and_shifted(operands.divided(operands.x(), mean(square(operands.x()), over)));
}

Tensor nn::group_norm(const Tensor& x, std::int64_t num_groups, const ChannelNormOptions& options) {
  const trace::Within within("group_norm");
  const NormOperands operands = channel_operands("group_norm", x, options);
  if (num_groups < 1 || x.shape()[1] % num_groups != 0) {
    throw ValueError(fmt::format("group_norm: num_groups is {}. Give a positive divisor of the {} channels.",
                                 num_groups, x.shape()[1]));
  }
  Shape grouped = x.shape();
  grouped[1] /= num_groups;
  grouped.insert(grouped.begin() + 1, num_groups);
  const Tensor groups = reshaped(operands.x(), grouped);
  return operands.scaled_and_shifted(
      reshaped(operands.standardized(groups, axes_from(2, groups.ndim())), x.shape()));
}

Tensor nn::batch_norm(const Tensor& x, const ChannelNormOptions& options) {
  return batch_normalized(x, options).result;
}

Tensor nn::batch_norm_inference(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                                const ChannelNormOptions& options) {
  const trace::Within within("batch_norm");
  const NormOperands operands = channel_operands("batch_norm", x, options);
  const auto statistic = [&](std::string_view name, const Tensor& value) {
    return operands.widened(
        along_channels("batch_norm", name, promote("batch_norm", Domain::floating, {value})[0], x));
  };
  const Tensor deviation = operands.x() - statistic("running_mean", running_mean);
  return operands.scaled_and_shifted(operands.divided(deviation, statistic("running_var", running_var)));
}

}  // namespace jacana
