#include <fmt/core.h>

#include <limits>

#include "jacana/dtype_info.hpp"
#include "jacana/manipulation.hpp"
#include "jacana/nn.hpp"
#include "runtime/core/context.hpp"
#include "runtime/core/lists.hpp"
#include "runtime/ops/nn/windows.hpp"
#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana::nn {
namespace {

using namespace ops;
using namespace trace;

/// The last two axes become four: the row and the column within a window, and those of the window.
Tensor pool_patches(std::string_view operation, const Tensor& x, const Shape& kernel_size,
                    const PoolOptions& options, const Tensor& filler) {
  check_image(operation, x, 2);
  const Shape size = per_axis(operation, "kernel_size", kernel_size, 2, 1);
  const Shape stride = per_axis(operation, "stride", options.stride.value_or(kernel_size), 2, 1);
  const Shape padding = per_axis(operation, "padding", options.padding, 2, 0);
  if (2 * padding[0] > size[0] || 2 * padding[1] > size[1]) {
    throw ValueError(fmt::format("{}: the padding {} is more than half the window {}. Pad less.", operation,
                                 to_string(options.padding), to_string(kernel_size)));
  }
  const int first = x.ndim() - 2;
  std::vector<std::pair<std::int64_t, std::int64_t>> widths(x.ndim());
  Windows windows;
  for (int i = 0; i < 2; ++i) {
    Window& window = windows.emplace_back(Window{size[i], stride[i], 1, padding[i]});
    count_windows(operation, window, x, first + i, padding[i]);
    window.before = 0;
    widths[first + i] = {padding[i], padding[i]};
  }
  return reshaped(patches(pad(x, widths, {.constant_values = filler}), windows),
                  joined(head(x.shape(), first), size, Shape{windows[0].count, windows[1].count}));
}

}  // namespace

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
