#pragma once

#include "jacana/tensor.hpp"

namespace jacana::distribute {

/// A 64-bit hash of the bits of these inexact tensors, as its two halves in `float64`.
/// It is the same on every device and for any number of threads.
Tensor checksum_of(const Tensors& tensors);

}  // namespace jacana::distribute
