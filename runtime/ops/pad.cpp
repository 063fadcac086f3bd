#include <fmt/core.h>

#include "jacana/elementwise.hpp"
#include "jacana/manipulation.hpp"
#include "jit/base/memory.hpp"
#include "runtime/core/checks.hpp"
#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/gather.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana {
namespace {

using namespace ops;

/// Where a position outside [0, extent) takes its value from.
Tensor source_positions(std::string_view mode, const Tensor& positions, std::int64_t extent) {
  if (mode == "edge" || extent == 1) return clip(positions, 0, extent - 1);
  if (mode == "wrap") return positions % extent;
  const std::int64_t period = mode == "reflect" ? (2 * extent) - 2 : 2 * extent;
  const Tensor phase = positions % period;
  return minimum(phase, (mode == "reflect" ? period : period - 1) - phase);
}

Tensor padded_axis(const Tensor& x, int axis, std::int64_t before, std::int64_t after,
                   const PadOptions& options) {
  const std::int64_t extent = x.shape()[axis];
  const std::int64_t total = before + extent + after;
  if (total == extent) return x;
  if (options.mode == "constant") {
    Tensor with_zeros = embedded(x, axis, before, total);
    const auto known = known_scalar(options.constant_values);
    if (known == 0.0 && !std::signbit(known.value_or(0).real())) return with_zeros;
    const Tensor positions = iota_along(axis, x.ndim(), total);
    return where((positions >= before) & (positions < before + extent), with_zeros,
                 promoted_to("pad", options.constant_values, x.dtype()));
  }
  if (extent == 0) {
    throw ShapeError(
        fmt::format(R"(pad: axis {} is empty, so there is nothing to repeat. Use mode "constant".)", axis));
  }
  return gathered(x, source_positions(options.mode, iota_along(axis, x.ndim(), total) - before, extent),
                  axis);
}

}  // namespace

Tensor pad(const Tensor& x, const std::vector<std::pair<std::int64_t, std::int64_t>>& pad_width,
           const PadOptions& options) {
  const std::string& mode = options.mode;
  if (mode != "constant" && mode != "edge" && mode != "reflect" && mode != "symmetric" && mode != "wrap") {
    throw ValueError(
        fmt::format(R"(pad: there is no mode "{}". Use constant, edge, reflect, symmetric or wrap.)", mode));
  }
  if (pad_width.size() != 1 && std::ssize(pad_width) != x.ndim()) {
    throw ShapeError(
        fmt::format("pad: {} widths are given for the shape {}. Give a pair for each axis, or one for all.",
                    pad_width.size(), to_string(x.shape())));
  }
  check_broadcasts("pad", options.constant_values.shape(), {});
  Tensor result = x;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    const auto [before, after] = pad_width[pad_width.size() == 1 ? 0 : axis];
    if (std::min(before, after) < 0 || std::max(before, after) > base::largest_tensor_bytes) {
      throw ValueError(fmt::format(
          "pad: the widths ({}, {}) must lie in [0, 2^56]. Slice to remove elements.", before, after));
    }
    result = padded_axis(result, axis, before, after, options);
  }
  return result;
}

}  // namespace jacana
