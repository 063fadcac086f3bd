#pragma once

#include "runtime/core/tensor_data.hpp"

/// The primitives that reduce. Axes are ascending, in range, and stay with extent 1.
namespace jacana::ops {

/// The dtype to accumulate in: half precision becomes float32.
constexpr DType working_dtype(DType dtype) { return is_half(dtype) ? float32 : dtype; }

Tensor reduced(const Tensor& x, ir::Reducer reducer, std::vector<int> axes);
/// A sum of tangents or cotangents, whose known zeros fold away.
Tensor derivative_total(const Tensor& x, std::vector<int> axes);
/// The transpose of a broadcast from `shape`.
Tensor sum_to_shape(const Tensor& x, const Shape& shape);

/// Inclusive running sums or products.
Tensor accumulated(const Tensor& x, ir::Reducer reducer, int axis);
/// `x` moved up one position along an axis, with `first` in the gap.
Tensor shifted_in(const Tensor& x, int axis, double first);

}  // namespace jacana::ops
