#include "runtime/control/body.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "jacana/elementwise.hpp"
#include "runtime/core/checks.hpp"
#include "runtime/core/effects.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana::ops {

using namespace trace;

namespace {

/// How deep the bodies within it go. Replaying a traced function nests them without nesting any call.
std::size_t depth_of(const Program& program) {
  std::size_t depth = 0;
  for (const Equation& equation : program.equations) {
    const ControlFlow* control = equation.properties().control_flow;
    if (control == nullptr) continue;
    for (const Program& body : control->bodies()) depth = std::max(depth, depth_of(body) + 1);
  }
  return depth;
}

bool may_fail(const Program& program) {
  return std::ranges::any_of(program.equations,
                             [](const Equation& step) { return step.properties().may_fail; });
}

/// Gives weak carries the types that a step gave them. False if they had those already.
bool adopt_types(std::string_view operation, Tensors& carries, const Tensors& next) {
  // A weak result may yet change, so it decides only when nothing else does.
  for (const bool from_weak : {false, true}) {
    bool changed = false;
    for (std::size_t i = 0; i < carries.size(); ++i) {
      if (!carries[i].is_weak() || next[i].is_weak() != from_weak) continue;
      if (type_of(next[i]) == type_of(carries[i]) && (from_weak || carries[i].ndim() == 0)) continue;
      carries[i] = conforming(operation, "a carry", carries[i], type_of(next[i]));
      changed = true;
    }
    if (changed) return true;
  }
  return false;
}

}  // namespace

void ControlPrimitive::add_body(Program body) {
  properties_.may_fail = properties_.may_fail || may_fail(body);
  properties_.has_effect = properties_.has_effect || has_effect(body);
  autodiff::note_variants(body, properties_.regularity);
  bodies_.push_back(std::move(body));
}

Tensors close_over(std::string_view operation, std::initializer_list<Program*> programs) {
  Tensors captures;
  Ids seen;
  for (const Program* program : programs) {
    check_nesting(operation, depth_of(*program));
    for (const Tensor& capture : captures_of(*program)) {
      if (seen.insert(id_of(capture)).second) captures.push_back(capture);
    }
  }
  for (Program* program : programs) program->inputs = joined(std::move(program->inputs), captures);
  return captures;
}

std::shared_ptr<const ir::Graph> graph_of(const Program& body) {
  const ir::Values parameters = parameters_like(body.inputs);
  return std::make_shared<const ir::Graph>(lower_with_effects(body, parameters, parameters).graph);
}

Mask fixed_point(const Program& body, Mask marked, std::size_t carries) {
  for (Mask previous; previous != marked;) {
    previous = marked;
    const Mask reached = dependence(body, marked);
    for (std::size_t i = 0; i < carries; ++i) marked[i] = marked[i] || reached[i];
  }
  return marked;
}

Mask tangent_fixed_point(const Program& body, const Mask& marked, std::size_t carries) {
  return only_inexact(fixed_point(body, marked, carries), body.inputs);
}

Mask only_inexact(Mask mask, const Tensors& tensors) {
  for (std::size_t i = 0; i < mask.size(); ++i) mask[i] = mask[i] && is_inexact(tensors[i].dtype());
  return mask;
}

autodiff::FactList with_marks(autodiff::FactList facts, const Mask& marked, const Tensors& marks) {
  const Tensors placed = spread(marks, marked);
  for (std::size_t i = 0; i < placed.size(); ++i) {
    autodiff::unpack_marks(facts[i], placed[i]);
    facts[i].may_be_singular = marked[i];
    facts[i].moving = {};
  }
  return facts;
}

Tensors marks_of(const Tensors& operands, const autodiff::FactList& facts, const Mask& marked) {
  Tensors marks;
  for (std::size_t i = 0; i < marked.size(); ++i) {
    if (marked[i]) marks.push_back(autodiff::packed_marks(facts[i], operands[i].shape()));
  }
  return marks;
}

autodiff::FactList facts_after(const autodiff::LoopAnalysis& loop, const Tensors& marks) {
  autodiff::FactList facts;
  for (const bool jumps : loop.jumps) facts.push_back({.jumps = jumps});
  return with_marks(std::move(facts), loop.marked, marks);
}

autodiff::VariantList variants_between(autodiff::VariantList list, std::size_t begin, std::size_t end) {
  std::erase_if(list, [&](const auto& each) { return each.position < begin || each.position >= end; });
  return list;
}

Tensors variants_of(const Tensors& operands, const Tensors& dx, const autodiff::FactList& facts,
                    const autodiff::VariantList& list) {
  Tensors values;
  for (const auto [i, variant] : list)
    values.push_back(autodiff::variant_from(operands[i], dx[i], facts[i], variant));
  return values;
}

autodiff::FactList with_variants(autodiff::FactList facts, std::size_t count,
                                 const autodiff::VariantList& list, const Tensors& values) {
  for (std::size_t i = 0; i < count; ++i) facts[i].variants.clear();
  for (std::size_t i = 0; i < list.size(); ++i) facts[list[i].position].variants[list[i].variant] = values[i];
  return facts;
}

Tensors batched_as(const Batch& batch, const Mask& batched, std::int64_t size) {
  Tensors values;
  for (std::size_t i = 0; i < batch.size(); ++i) {
    values.push_back(batched[i] ? with_batch_axis(batch[i], size) : batch[i].value);
  }
  return values;
}

Tensors inputs_like(Trace& trace, const Tensors& tensors) {
  Tensors inputs;
  for (const Tensor& x : tensors) inputs.push_back(trace.add_input(type_of(x), x.is_weak()));
  return inputs;
}

Tensor checked_predicate(std::string_view operation, const Tensors& results) {
  if (results.size() == 1 && type_of(results[0]) == TensorType{bool_, {}}) return results[0];
  const std::string given =
      results.size() == 1 ? to_string(type_of(results[0])) : fmt::format("{} tensors", results.size());
  throw TypeError(
      fmt::format("{}: the condition is {}, but must be one bool scalar. Compare, and reduce with any() "
                  "or all(); to choose element by element, use where().",
                  operation, given));
}

Program trace_step(std::string_view operation, const std::function<Tensors(const Tensors&)>& step,
                   Tensors& carries, const Types& slices) {
  // Each further round has fewer weak carries.
  while (true) {
    Trace trace(operation);
    const Tensors inputs = inputs_like(trace, carries);
    Tensors outputs = step(joined(inputs, trace.add_inputs(slices)));
    if (adopt_types(operation, carries, outputs)) continue;
    for (std::size_t i = 0; i < carries.size(); ++i) {
      outputs[i] =
          conforming(operation, fmt::format("carry {} after a step", i), outputs[i], type_of(carries[i]));
    }
    return trace.finish(std::move(outputs));
  }
}

Tensor chosen_by_member(const Tensor& condition, const Tensor& a, const Tensor& b) {
  return where(reshaped(condition, joined(condition.shape(), Shape(a.ndim() - 1, 1))), a, b);
}

Tensors replay_guarded(const Program& body, const Tensors& inputs, const Tensor& wanted) {
  Environment values;
  values.set(body.inputs, inputs);
  for (const Equation& step : body.equations) {
    if (!step.properties().may_fail) {
      values.run(step);
    } else if (const ControlFlow* control = step.properties().control_flow) {
      values.set(step.outputs, control->guarded(values(step.inputs), wanted));
    } else {
      Tensors operands = values(step.inputs);
      operands[0] = where(wanted, operands[0], 0);
      values.set(step.outputs, emit(step.primitive, std::move(operands), types_of(step.outputs)));
    }
  }
  return values(body.outputs);
}

Tensors replay_for_members(const Program& body, const Batch& inputs, const Tensor& wanted) {
  const std::int64_t size = wanted.shape()[0];
  if (!may_fail(body)) return with_batch_axis(replay_batched(body, inputs, size), size);
  const auto member = [&](const Tensors& x) { return replay_guarded(body, tail(x, 1), x[0]); };
  return map_batch(member, joined(Batch{{wanted}}, inputs), size);
}

}  // namespace jacana::ops
