#pragma once

#include "runtime/core/program.hpp"

namespace jacana::trace {

/// A primitive that treats further leading axes as a batch, if all its inputs have the same.
struct BatchedByLeadingAxes : Primitive {
  using Primitive::Primitive;
  Batch batch(const Equation& at, const Batch& x, std::int64_t size) const override;
};

/// Replays a program for a whole batch.
Batch replay_batched(const Program& program, const Batch& inputs, std::int64_t size);

/// Calls `f` once, for a whole batch. Every defined result has the batch axis.
Tensors map_batch(const std::function<Tensors(const Tensors&)>& f, const Batch& inputs, std::int64_t size);

/// `x` with a batch axis of this size, broadcast if it had none.
Tensor with_batch_axis(const Batched& x, std::int64_t size);
Tensors with_batch_axis(const Batch& batch, std::int64_t size);
/// `x` with a first axis that broadcasts against the batch.
Tensor with_leading_axis(const Batched& x);

Batch batch_of(const Tensors& values, const Mask& batched);
Batch all_batched(const Tensors& values);
Mask batched_mask(const Batch& batch);
Tensors values_of(const Batch& batch);

/// The shape of a whole batch.
Shape prepended(std::int64_t size, const Shape& shape);
/// The type of one slice along the first axis.
TensorType member_type(const Tensor& x);

}  // namespace jacana::trace
