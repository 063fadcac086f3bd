#pragma once

#include "runtime/primitives/batching.hpp"

/// Under `vmap` a body runs for the whole batch, though only some members want it. These keep the others from
/// doing harm.
namespace jacana::ops {

/// For each member of a batch, its `a` where its `condition` holds and else its `b`.
Tensor chosen_by_member(const Tensor& condition, const Tensor& a, const Tensor& b);

/// For one member: the results of `body` if the bool scalar `wanted` holds. Otherwise any results, and no
/// failure.
Tensors replay_guarded(const trace::Program& body, const Tensors& inputs, const Tensor& wanted);

/// The results for a batch, of which only the `wanted` members may raise or keep a loop running.
Tensors replay_for_members(const trace::Program& body, const trace::Batch& inputs, const Tensor& wanted);

}  // namespace jacana::ops
