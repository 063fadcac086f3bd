#pragma once

#include "jacana/tensor.hpp"

namespace jacana::tools {

/// Someone else's elements.
struct ForeignArray {
  const std::byte* data = nullptr;
  DType dtype = float64;
  Shape shape;
  Shape strides;  ///< In bytes.
  bool swapped = false;

  /// Whether they are row-major, aligned and in this machine's byte order.
  bool can_be_shared() const;
  Tensor copied() const;
};

/// The `DLDataTypeCode`.
std::uint8_t dlpack_code(DType dtype);

}  // namespace jacana::tools
