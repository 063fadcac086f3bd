#include "runtime/core/primitive.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "jit/lazy/evaluate.hpp"
#include "runtime/core/checks.hpp"
#include "runtime/core/effects.hpp"
#include "runtime/core/nan_finder.hpp"
#include "runtime/core/recorder.hpp"

namespace jacana::trace {
namespace {

/// Keeps the deferred graph bounded. An index out of range raises here: no dependant could ever be read.
void flush_if_overdue(const ir::Values& values) {
  if (std::ranges::any_of(values, &ir::Deferred::overdue)) lazy::evaluate(values);
  // What a branch computes may never have to run.
  if (std::ranges::any_of(values, &ir::Deferred::is_summary) && !in_conditional())
    lazy::note_summaries(values);
}

[[noreturn]] void refuse_devices(const Properties& primitive, Device a, Device b) {
  const std::string_view operation = current_context().operation;
  throw ValueError(
      fmt::format("{}: the operands are on different devices, {} and {}. Move one with to_device.",
                  operation.empty() ? primitive.name : operation, to_string(a), to_string(b)));
}

/// The operations in a body have been checked, and some of them may move their operands.
bool may_mix_devices(const Properties& primitive) {
  return current_context().mixes_devices || primitive.control_flow != nullptr;
}

/// A scalar in the host's memory goes with any operand.
Device common_device(const Properties& primitive, const Tensors& inputs) {
  Device common = Device::any;
  for (const Tensor& input : inputs) {
    const TensorType& type = type_of(input);
    if (type.device == common || type.device == Device::any) continue;
    if (type.device == Device::cpu && type.shape.empty()) continue;
    if (common != Device::any && !may_mix_devices(primitive)) refuse_devices(primitive, common, type.device);
    common = std::max(common, type.device);
  }
  return common;
}

void place_results(const Properties& primitive, const Tensors& inputs, Types& results) {
  const Device common = common_device(primitive, inputs);
  for (TensorType& type : results) {
    if (primitive.role == Role::transfer) {
      type.device = primitive.destination;
    } else if (is_gpu(common) || !is_gpu(type.device)) {
      // A recorded type may name a GPU that its operands, such as a seed, do not.
      type.device = common;
    }
  }
}

/// Work is done on its own device, before the other takes over. A formula is computed where it is wanted.
ir::Value operand_for(const Tensor& input, Device device) {
  const TensorType& type = type_of(input);
  ir::Value value = value_of(input);
  const bool is_formula = type.device == Device::any && !value->ready();
  if (is_formula || location_of(type.device) == location_of(device)) return value;
  lazy::evaluate({value});
  return lazy::copied_to(value, device);
}

Tensors defer(const Primitive& primitive, const Tensors& inputs, const Types& results, bool weak) {
  const bool transfers = primitive.properties().role == Role::transfer;
  ir::Values operands;
  operands.reserve(inputs.size());
  for (const Tensor& input : inputs)
    operands.push_back(transfers ? operand_for(input, results[0].device) : value_of(input));
  ir::Values values = primitive.lower(operands, results);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = ir::located(values[i], results[i].device);
  flush_if_overdue(values);
  Tensors outputs;
  outputs.reserve(values.size());
  for (ir::Value& value : values)
    outputs.push_back(tensor_of(std::move(value), results[outputs.size()].device, weak));
  return outputs;
}

void check_still_tracing(const Properties& primitive, TraceId trace) {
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
                  primitive.name));
}

}  // namespace

Tensors emit(std::shared_ptr<const Primitive> primitive, Tensors inputs, Types results, bool weak) {
  const Properties& properties = primitive->properties();
  if (properties.has_effect && Muted::active() && prints(properties)) {
    // `guarded` traces the bodies anew, and so leaves their prints out.
    const Tensor yes = true;
    return properties.control_flow != nullptr ? properties.control_flow->guarded(inputs, yes) : Tensors{yes};
  }
  for (const TensorType& type : results) check_type(properties.name, type);
  place_results(properties, inputs, results);
  TraceId owner = 0;
  for (const Tensor& input : inputs) owner = std::max(owner, input.internal().trace);
  if (properties.has_effect) {
    if (owner != 0) check_still_tracing(properties, owner);
    owner = innermost_trace();
    // An effect's schedule is never cached, so what it takes is computed apart.
    if (owner == 0) eval(inputs);
  }

  Equation equation{std::move(primitive), std::move(inputs), {}, current_context()};
  if (owner == 0) {
    equation.outputs = defer(*equation.primitive, equation.inputs, results, weak);
    if (properties.has_effect) eval(equation.outputs);
    if (finding_nans() && !in_conditional()) look_for_nans(equation);
  } else {
    check_still_tracing(properties, owner);
    for (const TensorType& type : results) equation.outputs.push_back(traced_tensor(type, owner, weak));
  }
  for (Recorder* recorder : std::views::reverse(recorders())) {
    recorder->observe(equation, owner);
    // Those further out will see what the trace is turned into.
    if (owner != 0 && recorder->trace_id() == owner) break;
  }
  return std::move(equation.outputs);
}

Tensors Primitive::jvp(const Equation& at, const Tensors& dx) const {
  Tensors operands = at.inputs;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (differentiates(i)) operands[i] = dx[i];
  }
  return emit(at.primitive, std::move(operands), types_of(at.outputs));
}

Tensors Primitive::transpose(const Equation& /*at*/, const Mask& /*linear*/, const Tensors& /*dy*/) const {
  throw TypeError(
      fmt::format("{}: it was applied to a tangent, but is not linear, so reverse mode cannot run. "
                  "A custom_jvp rule must be linear in its tangents.",
                  properties_.name));
}

}  // namespace jacana::trace
