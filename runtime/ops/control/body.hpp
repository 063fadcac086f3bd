#pragma once

#include "runtime/trace/batching.hpp"

/// What the control-flow primitives share.
namespace jacana::ops {

/// Makes what the programs capture their last inputs, the same for all of them. Returns those tensors.
/// Refuses programs that are nested too deeply to be bodies.
Tensors close_over(std::string_view operation, std::initializer_list<trace::Program*> programs);

std::shared_ptr<const ir::Graph> graph_of(const trace::Program& body);

/// `marked` with each carry that a marked input reaches, after any number of steps, marked too.
/// The carries are the first inputs of the body, and its first outputs.
trace::Mask settled(const trace::Program& body, trace::Mask marked, std::size_t carries);
/// The same for tangents, which only floats and complex numbers have.
trace::Mask settled_tangents(const trace::Program& body, const trace::Mask& marked, std::size_t carries);
trace::Mask only_inexact(trace::Mask mask, const Tensors& tensors);

/// The values, with a batch axis just where `batched` says; none may have one elsewhere.
Tensors batched_as(const trace::Batch& batch, const trace::Mask& batched, std::int64_t size);
/// For each member of a batch, its `a` where its `condition` holds and else its `b`.
Tensor chosen_by_member(const Tensor& condition, const Tensor& a, const Tensor& b);

/// The results of `body` if the bool scalar `wanted` holds. Otherwise any results, and no failure.
Tensors replay_guarded(const trace::Program& body, const Tensors& inputs, const Tensor& wanted);
/// The results for a batch, of which only the `wanted` members may raise or keep a loop running.
Tensors replay_for_members(const trace::Program& body, const trace::Batch& inputs, const Tensor& wanted);

/// A bool scalar, or an error.
Tensor checked_predicate(std::string_view operation, const Tensors& results);

/// Traces a loop's step. A weak scalar in `carries` is replaced by one of the dtype that the step gives it.
/// `step` takes the carries and one tensor of each of the `slices` types, and returns the next carries first.
trace::Program trace_step(std::string_view operation, const std::function<Tensors(const Tensors&)>& step,
                          Tensors& carries, const Types& slices);

}  // namespace jacana::ops
