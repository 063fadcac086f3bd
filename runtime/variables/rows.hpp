#pragma once

#include "runtime/core/tensor_data.hpp"

namespace jacana::state {

/// Some slices of a tensor's first axis, in the host's memory.
struct Rows {
  std::int64_t count = 0;
  ir::Buffer positions;  ///< int64, and in range. A repeated one has the same slice each time.
  ir::Buffer values;

  /// Into a dense tensor of this type.
  void write(const TensorType& type, void* whole) const noexcept;
  /// A dense tensor that has `scalar` everywhere else.
  ir::Buffer over_scalar(const TensorType& type, const ir::Buffer& scalar) const;
  /// The same as a deferred scatter, which the compiler can keep as rows.
  ir::Value scattered_over(const TensorType& type, const ir::Buffer& scalar) const;
};

}  // namespace jacana::state
