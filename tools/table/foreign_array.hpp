#pragma once

#include <optional>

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

/// `x` on a device, or where it is if that is empty. Throws if it would have to move and `copy` is false.
Tensor on_device(const Tensor& x, const std::string& device, std::optional<bool> copy,
                 std::string_view operation);

/// The `DLDataTypeCode`.
std::uint8_t dlpack_code(DType dtype);

}  // namespace jacana::tools
