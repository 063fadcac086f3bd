#pragma once

#include "runtime/core/tensor_data.hpp"

namespace jacana::ops {

/// `forward` has the negative exponent. Those that go from a real signal, or back to one, keep only the first
/// length / 2 + 1 frequencies.
enum class Direction : std::uint8_t { forward, backward, from_real, to_real };

struct Transform {
  Direction direction = Direction::forward;
  std::int64_t length = 1;
  double divisor = 1;

  std::int64_t input_extent() const { return direction == Direction::to_real ? (length / 2) + 1 : length; }
  std::int64_t output_extent() const { return direction == Direction::from_real ? (length / 2) + 1 : length; }
  DType input_dtype() const { return direction == Direction::from_real ? float64 : complex128; }
  DType output_dtype() const { return direction == Direction::to_real ? float64 : complex128; }
};

/// Along the last axis of `x`, which has the transform's input extent and dtype.
Tensor transformed(const Tensor& x, const Transform& transform);

}  // namespace jacana::ops
