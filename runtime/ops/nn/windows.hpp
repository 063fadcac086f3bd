#pragma once

#include <string_view>

#include "runtime/core/tensor_data.hpp"

/// Sliding windows over the last axes of a tensor. The axis before those is the channels.
namespace jacana::ops {

/// Along one axis, element k of window j is at `j * stride + k * dilation - before`, and zero outside.
struct Window {
  std::int64_t size = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t before = 0;
  std::int64_t count = 1;

  std::int64_t span() const { return ((size - 1) * dilation) + 1; }
};
using Windows = std::vector<Window>;

/// A number for each of `axes` axes, from one for all or one for each. Throws `ValueError`.
Shape per_axis(std::string_view operation, std::string_view name, const Shape& given, int axes,
               std::int64_t least);
/// Throws `ShapeError` unless `x` has channels and this many further axes, with or without a batch.
void check_image(std::string_view operation, const Tensor& x, int axes);
/// Sets the count to that of the windows that fit an axis of `x`. Throws `ShapeError` if none does.
void count_windows(std::string_view operation, Window& window, const Tensor& x, int axis, std::int64_t after);

/// Matrices with a row for each channel and element of a window, and a column for each window. It is a view,
/// which a matrix product reads in place.
Tensor patches(const Tensor& x, const Windows& windows);

/// The transpose of the map from x to `filters @ patches(x)`, at `y`, for an x whose last axes have these
/// extents. The operands have one dtype, and the batch axes of `y` are the result's.
Tensor transposed_convolution(const Tensor& filters, const Tensor& y, const Windows& windows,
                              const Shape& extents, bool derivative);

}  // namespace jacana::ops
