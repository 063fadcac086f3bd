#pragma once

#include "jacana/tensor.hpp"

namespace jacana {

/// NumPy's `a @ b`: leading axes broadcast, and a vector counts as one row or one column.
Tensor matmul(const Tensor& a, const Tensor& b);

}  // namespace jacana
