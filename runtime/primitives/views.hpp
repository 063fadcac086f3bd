#pragma once

#include "runtime/core/tensor_data.hpp"

/// The primitives that rearrange. Their arguments are not checked.
namespace jacana::ops {

/// The same value, under a new id and not weak unless asked.
Tensor alias(const Tensor& x, bool weak = false);
/// The value of `value` with the derivative of `source`, which has the same type.
Tensor standing_for(const Tensor& source, const Tensor& value);

Tensor reshaped(const Tensor& x, Shape shape);
Tensor permuted(const Tensor& x, std::vector<int> axes);
Tensor broadcast(const Tensor& x, Shape shape);
Tensor concatenated(Tensors pieces, int axis);

/// `count` positions on one axis, from `start` in steps that may be negative.
Tensor slice(const Tensor& x, int axis, std::int64_t start, std::int64_t count, std::int64_t step = 1);
/// The transpose of `slice`: an axis of this extent with `x` at those positions, and zeros between.
Tensor embedded(const Tensor& x, int axis, std::int64_t start, std::int64_t extent, std::int64_t step = 1);
Tensor flipped(const Tensor& x, int axis);

/// 0, 1, 2, ... as int32 or int64. A formula, not data, so that seeds fold.
Tensor iota(std::int64_t count, DType dtype = int64);
/// The same along one axis of a tensor of this rank, with extent 1 on the others.
Tensor iota_along(int axis, int rank, std::int64_t count, DType dtype = int64);
/// The narrowest dtype of `iota` that holds this count.
DType position_dtype(std::int64_t count);

/// `x`, or zeros of this type if it is undefined.
Tensor or_zeros(const Tensor& x, const TensorType& type);
Tensors or_zeros(const Tensors& tensors, const Types& types);

}  // namespace jacana::ops
