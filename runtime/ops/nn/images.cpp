// Convolution and pooling, over views of an image's windows.
#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "jacana/dtype_info.hpp"
#include "jacana/elementwise.hpp"
#include "jacana/manipulation.hpp"
#include "jacana/nn.hpp"
#include "jacana/products.hpp"
#include "runtime/core/context.hpp"
#include "runtime/core/lists.hpp"
#include "runtime/ops/nn/windows.hpp"
#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/reduce.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana::nn {
namespace {

using namespace ops;
using namespace trace;
using Pair = std::array<std::int64_t, 2>;

Pair pair_of(std::string_view operation, std::string_view name, const Shape& given, std::int64_t least) {
  constexpr std::int64_t greatest = 1 << 28;
  const auto in_range = [&](std::int64_t number) { return number >= least && number <= greatest; };
  if ((given.size() == 1 || given.size() == 2) && std::ranges::all_of(given, in_range))
    return {given.front(), given.back()};
  throw ValueError(fmt::format("{}: {} is {}. Give one or two numbers from {} to 2^28.", operation, name,
                               to_string(given), least));
}

struct Geometry {
  Pair size;
  Pair stride;
  Pair padding;
  Pair dilation;
};

void check_image(std::string_view operation, const Tensor& x) {
  if (x.ndim() == 3 || x.ndim() == 4) return;
  throw ShapeError(fmt::format(
      "{}: the input has the shape {}. Give it (batch, channels, height, width), or leave the batch out.",
      operation, to_string(x.shape())));
}

/// The last two axes become four: the row and the column within a window, and those of the window.
Tensor patches_of(std::string_view operation, const Tensor& x, const Geometry& geometry,
                  const Tensor& filler) {
  const int first = x.ndim() - 2;
  std::vector<std::pair<std::int64_t, std::int64_t>> widths(x.ndim());
  for (int i = 0; i < 2; ++i) {
    widths[first + i] = {geometry.padding[i], geometry.padding[i]};
    const std::int64_t reach = ((geometry.size[i] - 1) * geometry.dilation[i]) + 1;
    if (reach <= x.shape()[first + i] + (2 * geometry.padding[i])) continue;
    throw ShapeError(fmt::format(
        "{}: a window that spans {} does not fit in the input of shape {}. Pad it, or use a smaller window.",
        operation, reach, to_string(x.shape())));
  }
  Tensor patches = pad(x, widths, {.constant_values = filler});
  for (int i = 1; i >= 0; --i)
    patches = windows(patches, first + i, {geometry.size[i], geometry.stride[i], geometry.dilation[i]});
  return moveaxis(patches, -2, -3);
}

Tensor pool_patches(std::string_view operation, const Tensor& x, const Shape& kernel_size,
                    const PoolOptions& options, const Tensor& filler) {
  check_image(operation, x);
  const Geometry geometry{pair_of(operation, "kernel_size", kernel_size, 1),
                          pair_of(operation, "stride", options.stride.value_or(kernel_size), 1),
                          pair_of(operation, "padding", options.padding, 0),
                          {1, 1}};
  if (2 * geometry.padding[0] > geometry.size[0] || 2 * geometry.padding[1] > geometry.size[1]) {
    throw ValueError(fmt::format("{}: the padding {} is more than half the window {}. Pad less.", operation,
                                 to_string(options.padding), to_string(kernel_size)));
  }
  return patches_of(operation, x, geometry, filler);
}

void check_filters(const Tensor& x, const Tensor& weight, const ConvOptions& options) {
  const std::int64_t channels = x.shape()[x.ndim() - 3];
  const std::int64_t groups = options.groups;
  if (groups < 1) throw ValueError(fmt::format("conv2d: groups is {}, but must be positive.", groups));
  if (weight.ndim() != 4 || channels % groups != 0 || weight.shape()[1] != channels / groups ||
      weight.shape()[0] % groups != 0) {
    throw ShapeError(
        fmt::format("conv2d: a weight of shape {} does not suit {} input channels in {} groups. It must be "
                    "(outputs, inputs / groups, height, width), with outputs divisible by groups.",
                    to_string(weight.shape()), channels, groups));
  }
  if (options.bias && options.bias->shape() != Shape{weight.shape()[0]}) {
    throw ShapeError(
        fmt::format("conv2d: the bias has the shape {}, but needs one number for each of {} output channels.",
                    to_string(options.bias->shape()), weight.shape()[0]));
  }
}

}  // namespace

Tensor conv2d(const Tensor& x, const Tensor& weight, const ConvOptions& options) {
  const trace::Within within("conv2d");
  check_image("conv2d", x);
  check_filters(x, weight, options);
  const Geometry geometry{pair_of("conv2d", "the weight's size", tail(weight.shape(), 2), 1),
                          pair_of("conv2d", "stride", options.stride, 1),
                          pair_of("conv2d", "padding", options.padding, 0),
                          pair_of("conv2d", "dilation", options.dilation, 1)};
  const Tensors operands = promote("conv2d", Domain::numeric, {x, weight, options.bias.value_or(0)});
  const DType dtype = operands[0].dtype();
  const DType working = working_dtype(dtype);
  const Tensor patches = patches_of("conv2d", cast(operands[0], working), geometry, 0);

  const Shape batch = head(x.shape(), x.ndim() - 3);
  const Shape image = tail(patches.shape(), patches.ndim() - 2);
  const std::int64_t outputs = weight.shape()[0];
  const std::int64_t depth = element_count(tail(weight.shape(), 1));
  const Tensor filters =
      reshaped(cast(operands[1], working), {options.groups, outputs / options.groups, depth});
  const Tensor columns = reshaped(patches, joined(batch, Shape{options.groups, depth, element_count(image)}));
  Tensor result = reshaped(matmul(filters, columns), joined(batch, Shape{outputs}, image));
  if (options.bias) result = result + reshaped(cast(operands[2], working), {outputs, 1, 1});
  return cast(result, dtype);
}

Tensor max_pool2d(const Tensor& x, const Shape& kernel_size, const PoolOptions& options) {
  const DType dtype = promote("max_pool2d", Domain::real, {x})[0].dtype();
  const Tensor least =
      is_integer(dtype) ? Tensor(iinfo(dtype).min) : Tensor(-std::numeric_limits<double>::infinity());
  return max(pool_patches("max_pool2d", x, kernel_size, options, least), {{-4, -3}});
}

Tensor avg_pool2d(const Tensor& x, const Shape& kernel_size, const PoolOptions& options) {
  const trace::Within within("avg_pool2d");
  return mean(
      pool_patches("avg_pool2d", promote("avg_pool2d", Domain::inexact, {x})[0], kernel_size, options, 0),
      {{-4, -3}});
}

}  // namespace jacana::nn
