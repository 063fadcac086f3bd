#include "runtime/trace/primitive.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "jacana/creation.hpp"
#include "jit/exec/evaluate.hpp"
#include "runtime/tensor/checks.hpp"
#include "runtime/trace/effects.hpp"
#include "runtime/trace/nan_finder.hpp"
#include "runtime/trace/recorder.hpp"

namespace jacana::trace {
namespace {

/// Keeps the deferred graph bounded. An index out of range raises here: no dependant could ever be read.
void flush_if_overdue(const ir::Values& values) {
  if (std::ranges::any_of(values, &ir::Deferred::overdue)) exec::evaluate(values);
}

Tensors defer(const Primitive& primitive, const Tensors& inputs, const Types& results, bool weak) {
  ir::Values operands;
  operands.reserve(inputs.size());
  for (const Tensor& input : inputs) operands.push_back(value_of(input));
  ir::Values values = primitive.lower(operands, results);
  flush_if_overdue(values);
  Tensors outputs;
  outputs.reserve(values.size());
  for (ir::Value& value : values) outputs.push_back(tensor_of(std::move(value), weak));
  return outputs;
}

void check_still_tracing(const Primitive& primitive, TraceId trace) {
  if (std::ranges::count(recorders(), trace, &Recorder::trace_id) > 0) return;
  if (current_context().derivative) {
    throw TypeError(fmt::format(
        "{}: a derivative rule used a value that is not known there. A custom rule must be linear in "
        "its tangents, and take a traced tensor as an argument and not close over it.",
        current_context().operation));
  }
  throw ValueError(
      fmt::format("{}: a traced tensor was used outside the jit, vmap or scan that made it. Return "
                  "it from the function, or keep it in a Variable.",
                  primitive.name()));
}

}  // namespace

Tensors emit(std::shared_ptr<const Primitive> primitive, Tensors inputs, const Types& results, bool weak) {
  for (const TensorType& type : results) check_type(primitive->name(), type);
  TraceId owner = 0;
  for (const Tensor& input : inputs) owner = std::max(owner, input.internal().trace);
  const bool is_effect = has_effect(*primitive);
  if (is_effect) {
    if (owner != 0) check_still_tracing(*primitive, owner);
    owner = innermost_trace();
    // An effect's schedule is never cached, so what it takes is computed apart.
    if (owner == 0) eval(inputs);
  }

  Equation equation{std::move(primitive), std::move(inputs), {}, current_context()};
  if (owner == 0) {
    equation.outputs = defer(*equation.primitive, equation.inputs, results, weak);
    if (is_effect) eval(equation.outputs);
    if (finding_nans() && std::ranges::none_of(recorders(), &Recorder::is_conditional))
      look_for_nans(equation);
  } else {
    check_still_tracing(*equation.primitive, owner);
    for (const TensorType& type : results) equation.outputs.push_back(traced_tensor(type, owner, weak));
  }
  for (Recorder* recorder : std::views::reverse(recorders())) {
    recorder->observe(equation, owner);
    // Those further out will see what the trace is turned into.
    if (owner != 0 && recorder->trace_id() == owner) break;
  }
  return std::move(equation.outputs);
}

Tensor or_zeros(const Tensor& x, const TensorType& type) {
  return x.defined() ? x : zeros(type.shape, {.dtype = type.dtype});
}

Tensors Primitive::jvp(const Equation& at, const Tensors& dx) const {
  Tensors operands = at.inputs;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (differentiates(i)) operands[i] = or_zeros(dx[i], type_of(operands[i]));
  }
  return emit(at.primitive, std::move(operands), types_of(at.outputs));
}

Tensors Primitive::transpose(const Equation& /*at*/, const Mask& /*linear*/, const Tensors& /*dy*/) const {
  throw TypeError(
      fmt::format("{}: it was applied to a tangent, but is not linear, so reverse mode cannot run. "
                  "A custom_jvp rule must be linear in its tangents.",
                  name()));
}

}  // namespace jacana::trace
