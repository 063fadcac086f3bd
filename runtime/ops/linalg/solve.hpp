#pragma once

#include "runtime/ops/linalg/matrices.hpp"

/// Linear systems in double precision. Both arguments have one dtype and rank, and their batches broadcast.
namespace jacana::ops {

Tensor solved(const Tensor& a, const Tensor& b);
/// For an `a` that is zero above its diagonal, as its tangents must be. A zero column of `b` gives zeros,
/// whatever `a` is, as a derivative rule needs.
Tensor solved_lower(const Tensor& a, const Tensor& b);
Tensor inverse(const Tensor& a);

}  // namespace jacana::ops
