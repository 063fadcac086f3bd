#pragma once

#include "runtime/ops/linalg/matrices.hpp"

namespace jacana::ops {

/// As a row.
Tensor singular_values(const Widened& a);
/// A row of values, U and V.
Tensors singular_system(const Widened& a, bool full = false);

}  // namespace jacana::ops
