#pragma once

#include "runtime/core/tensor_data.hpp"

namespace jacana::ops {

struct Window {
  std::int64_t size = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
};

/// A view in which an axis becomes two: the place within a window, and the window. At least one must fit.
Tensor windows(const Tensor& x, int axis, Window window);

}  // namespace jacana::ops
