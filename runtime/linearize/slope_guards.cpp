#include "runtime/linearize/slope_guards.hpp"

#include <limits>

#include "jacana/manipulation.hpp"
#include "jacana/products.hpp"
#include "runtime/core/effects.hpp"
#include "runtime/linearize/dependents.hpp"
#include "runtime/linearize/marks.hpp"
#include "runtime/primitives/rule_parts.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana::autodiff {
namespace {

using namespace ops;
using namespace trace;

Element record_guard(Arguments x, DType result) {
  const Element& slope = x[0];
  const Scalar hides = unary(ir::Op::unlikely, x[1].real) &
                       (slope.imag ? (slope.real == 0) & (slope.imag == 0) : slope.real == 0);
  const auto guarded = [&](Scalar part) {
    return part ? select(hides, std::numeric_limits<double>::quiet_NaN(), part) : part;
  };
  return {result, guarded(slope.real), guarded(slope.imag)};
}

Element record_infinite_guard(Arguments x, DType result) {
  const auto guarded = [&](Scalar part) {
    return part ? select(unary(ir::Op::unlikely, x[1].real), part * std::numeric_limits<double>::infinity(),
                         part)
                : part;
  };
  return {result, guarded(x[0].real), guarded(x[0].imag)};
}

constexpr ElementwiseRule guard_rule{{"guarded_slope", 2, record_guard}, pass_through};
constexpr ElementwiseRule infinite_guard_rule{{"infinite_slope", 1, record_infinite_guard}, pass_through};

}  // namespace

Tensor guarded_slope(const Tensor& slope, const Tensor& mark, bool infinite) {
  if (!mark.defined()) return slope;
  return apply(infinite ? infinite_guard_rule : guard_rule, slope.dtype(), {slope, mark});
}

Tensors with_guarded_factor(const Equation& product, std::size_t side, const Tensor& mark, const Tensor& only,
                            bool infinite) {
  Tensors operands = product.inputs;
  Tensor& factor = operands[1 - side];
  Tensor met = mark;
  if (product.regularity().form == Form::matrix_product) {
    // Only the position along the summed axis is kept, so that the factor keeps its shape.
    Shape shape = factor.shape();
    shape[shape.size() - 1 - side] = 1;
    met = merged_to_shape(matrix_transpose(broadcast(mark, operands[side].shape())), shape);
    infinite = false;
  }
  factor = guarded_slope(factor, only.defined() ? both(met, only) : met, infinite);
  return operands;
}

Tensors guarded_tangents(const std::function<Tensors(const Tensors&)>& rule, const Tensors& dx,
                         const Tensors& marks, const Tensors& varying, const Mask& infinite) {
  const Dependents slopes(varying, Dependents::Through::derivatives);
  const Program linear = recorded_on(dx, rule);
  if (has_effect(linear)) return linear.outputs;

  std::unordered_map<TensorId, Tensor> marked;
  const auto mark = [&](const Tensors& tangents, const Tensors& found) {
    for (std::size_t i = 0; i < tangents.size(); ++i) {
      if (tangents[i].defined() && found[i].defined()) marked.emplace(id_of(tangents[i]), found[i]);
    }
  };
  mark(linear.inputs, marks);
  Ids unbounded;
  if (!infinite.empty()) insert(unbounded, picked(marks, infinite));
  Environment values;
  for (const Equation& step : linear.equations) {
    const Within within(step.context);
    Equation actual{step.primitive, values(step.inputs), step.outputs};
    Tensors own(step.inputs.size());
    for (std::size_t i = 0; i < own.size(); ++i) {
      const auto entry = marked.find(id_of(step.inputs[i]));
      if (entry != marked.end() && step.primitive->differentiates(i)) own[i] = entry->second;
    }
    const Form form = step.regularity().form;
    for (std::size_t side = 0; side < 2 && is_product(form); ++side) {
      if (!own[side].defined()) continue;
      if (slopes.holds(step.inputs[1 - side])) {
        actual.inputs =
            with_guarded_factor(actual, side, own[side], {}, unbounded.contains(id_of(own[side])));
      } else if (form == Form::product) {
        own[side] = own[side] & ~is_zero(actual.inputs[1 - side]);
      }
    }
    values.set(step.outputs, emit(step.primitive, actual.inputs, types_of(step.outputs)));
    mark(step.outputs, reached(actual, own));
  }
  return values(linear.outputs);
}

Tensors with_zeros_winning(const std::function<Tensors(const Tensors&)>& rule, const Tensors& d) {
  const Program linear = recorded_on(d, rule);
  // An effect must not happen twice.
  if (has_effect(linear)) return linear.outputs;
  Ids tangents;
  insert(tangents, linear.inputs);
  Ids changed;
  Environment values;
  for (Equation step : linear.equations) {
    Mask given;
    for (const Tensor& input : step.inputs) given.push_back(tangents.contains(id_of(input)));
    insert(tangents, step.outputs);
    const auto* variants = dynamic_cast<const HasTangentVariant*>(step.primitive.get());
    if (auto careful = variants != nullptr ? variants->on_tangents(given) : nullptr) {
      step.primitive = std::move(careful);
    } else if (!holds_any(changed, step.inputs)) {
      continue;
    }
    values.run(step);
    insert(changed, step.outputs);
  }
  return values(linear.outputs);
}

}  // namespace jacana::autodiff
