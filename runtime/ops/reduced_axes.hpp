#pragma once

#include <algorithm>

#include "runtime/core/checks.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana::ops {

/// Ascending and in range.
using AxisList = std::vector<int>;

/// The `axis` and `keepdims` of a public reduction.
class ReducedAxes {
 public:
  ReducedAxes(std::string_view operation, const Tensor& x, const Axes& axes, bool keepdims)
      : list_(checked_axes(operation, axes, x.ndim())) {
    std::ranges::sort(list_);
    for (int axis = 0; axis < x.ndim(); ++axis) {
      const bool is_reduced = std::ranges::binary_search(list_, axis);
      if (is_reduced) count_ *= x.shape()[axis];
      if (!is_reduced || keepdims) result_shape_.push_back(is_reduced ? 1 : x.shape()[axis]);
    }
  }

  const AxisList& list() const { return list_; }
  /// How many elements go into each result.
  std::int64_t count() const { return count_; }
  /// A result that has kept the axes, in the shape that the caller asked for.
  Tensor finish(const Tensor& kept) const { return reshaped(kept, result_shape_); }

 private:
  AxisList list_;
  std::int64_t count_ = 1;
  Shape result_shape_;
};

}  // namespace jacana::ops
