#pragma once

#include <functional>

#include "runtime/core/tensor_data.hpp"

/// A tensor's elements as the bytes of a file.
namespace jacana::io {

/// Whether a tensor can have the type that a file's header claims.
bool is_possible(const TensorType& type);
/// `fill` writes the bytes. Any byte but 0 is true.
Tensor tensor_from_bytes(const TensorType& type, const std::function<void(std::span<char>)>& fill);

/// Evaluates the tensor. The bytes last while it does.
std::string_view bytes_of(const Tensor& tensor);

}  // namespace jacana::io
