#include "runtime/linearize/linear_map.hpp"

#include <algorithm>
#include <ranges>

#include "runtime/core/effects.hpp"
#include "runtime/linearize/marks.hpp"
#include "runtime/linearize/singularities.hpp"
#include "runtime/primitives/contract.hpp"
#include "runtime/primitives/transfer.hpp"

namespace jacana::autodiff {
namespace {

using namespace trace;

/// The equations through which a derivative can reach a target. Copies, because a tape may go on recording.
std::vector<Equation> leading_to(std::span<const Equation> equations, const Tensors& targets) {
  Ids needed;
  for (const Tensor& target : targets) needed.insert(id_of(target));
  insert(needed, results_awaited(equations));
  std::vector<Equation> kept;
  for (const Equation& equation : std::views::reverse(equations)) {
    if (!holds_any(needed, equation.outputs)) continue;
    kept.push_back(equation);
    for (std::size_t i = 0; i < equation.inputs.size(); ++i) {
      const Tensor& input = equation.inputs[i];
      if (is_inexact(input.dtype()) && equation.primitive->differentiates(i)) needed.insert(id_of(input));
    }
  }
  std::ranges::reverse(kept);
  return kept;
}

/// Lets the first of equal slices and reshapes stand for the others. A loop that closes over `p[0]` several
/// times can then add up one cotangent for it.
void identify_equal_views(const std::vector<const Equation*>& steps, Environment& same) {
  const auto is_control_flow = [](const Equation* step) {
    return step->properties().control_flow != nullptr;
  };
  if (std::ranges::none_of(steps, is_control_flow)) return;
  std::map<std::tuple<TensorId, Role, int, std::int64_t, Shape>, Tensor> first;
  for (const Equation* step : steps) {
    const Properties& view = step->properties();
    if (view.role != Role::slice && view.role != Role::reshape) continue;
    const Tensor& y = step->outputs[0];
    const auto [entry, added] =
        first.try_emplace({id_of(same(step->inputs[0])), view.role, view.axis, view.start, y.shape()}, y);
    if (!added) same.set({y}, {entry->second});
  }
}

const ops::TransposesWithProduct* as_operand(const Equation& equation) {
  return dynamic_cast<const ops::TransposesWithProduct*>(equation.primitive.get());
}

}  // namespace

Tensors push_forward(std::span<const Equation> equations, const Origins& origins, const Tensors& tangents,
                     const Tensors& targets) {
  const std::vector<Equation> path = leading_to(equations, targets);
  Accumulator sums;
  Tensors sources;
  for (std::size_t i = 0; i < origins.size(); ++i) {
    for (const Tensor& tensor : origins[i].tensors) sums.add(tensor, tangents[i]);
    if (tangents[i].defined()) sources = joined(std::move(sources), origins[i].tensors);
  }
  const Environment as_recorded;
  Singularities(path, sources, FactList(sources.size(), {.active = true}), {}, {}, as_recorded, &sums).run();
  return sums.of(targets);
}

Replayed replay_with_tangents(const Program& program, const Tensors& inputs, const Tensors& tangents,
                              const FactList& facts, const Wanted& wanted) {
  Environment primals;
  primals.set(program.inputs, inputs);
  for (const Equation& equation : program.equations) {
    const Muted muted;
    primals.run(equation);
  }
  Accumulator sums;
  for (std::size_t i = 0; i < tangents.size(); ++i) sums.add(program.inputs[i], tangents[i]);
  const std::vector<Equation> path = leading_to(program.equations, program.outputs);
  Singularities pass(path, program.inputs, facts, program.outputs, wanted, primals,
                     tangents.empty() ? nullptr : &sums);
  pass.run();
  Replayed results{primals(program.outputs), sums.of(program.outputs)};
  for (std::size_t i = 0; i < wanted.marks.size(); ++i) {
    const Tensor& output = program.outputs[i];
    if (wanted.marks[i]) results.marks.push_back(packed_marks(pass.facts_of(output), output.shape()));
  }
  for (const auto [position, variant] : wanted.variants)
    results.variants.push_back(pass.variant_of(program.outputs[position], variant));
  return results;
}

Program linearize(std::span<const Equation> equations, const Origins& origins, const Tensors& targets) {
  Trace trace("a derivative rule");
  Tensors tangents;
  for (const Origin& origin : origins) tangents.push_back(trace.add_input(origin.type));
  return trace.finish(push_forward(equations, origins, tangents, targets));
}

Tensors transpose(const Program& program, const Mask& linear, const Tensors& inputs,
                  const Tensors& cotangents, const Tensors& totals) {
  Ids is_linear;
  insert(is_linear, picked(program.inputs, linear));
  Environment known;
  known.set(picked(program.inputs, linear, false), picked(inputs, linear, false));
  std::vector<const Equation*> steps;
  std::unordered_map<TensorId, const Equation*> operands;
  for (const Equation& equation : program.equations) {
    if (!holds_any(is_linear, equation.inputs)) {
      known.run(equation);
      continue;
    }
    steps.push_back(&equation);
    insert(is_linear, equation.outputs);
    if (equation.regularity().form == Form::move && as_operand(equation) != nullptr)
      operands.emplace(id_of(equation.outputs[0]), &equation);
  }
  identify_equal_views(steps, known);

  Accumulator sums;
  for (std::size_t i = 0; i < cotangents.size(); ++i) {
    const Tensor& output = program.outputs[i];
    if (output.defined() && is_linear.contains(id_of(output))) sums.add(output, cotangents[i]);
  }
  for (const Equation* equation : std::views::reverse(steps)) {
    const Within within(derivative_of(*equation));
    const Properties& step = equation->properties();
    if (step.role == Role::reshape) sums.move_scattered(equation->outputs[0], equation->inputs[0]);
    const Tensors dy = sums.of(equation->outputs);
    if (!any_defined(dy) && !applies_effect(*equation)) continue;
    sums.forget(equation->outputs);
    if (step.role == Role::slice) {
      sums.add_piece(equation->inputs[0], step.axis, step.start, dy[0]);
      continue;
    }
    if (step.role == Role::gather && dy[0].size() < equation->inputs[0].size() &&
        !is_linear.contains(id_of(equation->inputs[1]))) {
      sums.add_scattered(equation->inputs[0], step.axis, known(equation->inputs[1]), dy[0]);
      continue;
    }
    if (step.regularity.form == Form::matrix_product && operands.contains(id_of(equation->inputs[1])) &&
        !is_linear.contains(id_of(equation->inputs[0]))) {
      const Equation& operand = *operands.at(id_of(equation->inputs[1]));
      if (const Tensor dx =
              as_operand(operand)->transpose_product(operand, known(equation->inputs[0]), dy[0]);
          dx.defined()) {
        sums.add(operand.inputs[0], dx);
        continue;
      }
    }
    Mask mask;
    for (const Tensor& input : equation->inputs) mask.push_back(is_linear.contains(id_of(input)));
    const Tensors dx = equation->primitive->transpose(
        {equation->primitive, known(equation->inputs), equation->outputs}, mask, dy);
    for (std::size_t i = 0; i < dx.size(); ++i) {
      if (mask[i]) sums.add(equation->inputs[i], dx[i]);
    }
  }
  const Within within(Context{"slice", true});
  Tensors results;
  for (std::size_t i = 0; i < program.inputs.size(); ++i)
    results.push_back(sums.added_to(i < totals.size() ? totals[i] : Tensor{}, program.inputs[i]));
  return results;
}

Tensors transpose(const Program& program, const Tensors& cotangents) {
  Tensors gradients = transpose(program, Mask(program.inputs.size(), true), program.inputs, cotangents);
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (gradients[i].defined()) gradients[i] = ops::moved(gradients[i], device_of(program.inputs[i]));
  }
  return gradients;
}

bool runs_forward(const Program& linear) {
  return find_equation(linear, [](const Equation& step) { return !step.properties().runs_forward; }) ==
         nullptr;
}

Program transposed(const Program& linear) {
  Trace trace("a derivative rule");
  return trace.finish(transpose(linear, trace.add_inputs(types_of(linear.outputs))));
}

}  // namespace jacana::autodiff
