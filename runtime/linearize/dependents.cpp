#include "runtime/linearize/dependents.hpp"

#include "runtime/primitives/views.hpp"

namespace jacana::autodiff {

using namespace trace;

Dependents::Dependents(const Tensors& roots, Through through) : roots_(roots), through_(through) {
  insert(ids_, roots);
  start();
}

void Dependents::observe(const Equation& equation, TraceId /*owner*/) {
  const bool always = through_ == Through::anything;
  for (std::size_t i = 0; i < equation.inputs.size(); ++i) {
    if (!holds(equation.inputs[i]) || !(always || equation.primitive->differentiates(i))) continue;
    bool is_needed = false;
    for (const Tensor& output : equation.outputs) {
      if (!always && !is_inexact(output.dtype())) continue;
      ids_.insert(id_of(output));
      is_needed = true;
    }
    if (is_needed) equations_.push_back(equation);
    return;
  }
}

Program Dependents::program(Tensors outputs) const {
  Program program{roots_, equations_, std::move(outputs)};
  prune(program);
  return program;
}

Program recorded_on(Tensors tangents, const std::function<Tensors(const Tensors&)>& rule) {
  // One tensor may be the tangent of two operands, or an operand as well.
  for (Tensor& tangent : tangents) {
    if (tangent.defined()) tangent = ops::alias(tangent);
  }
  const Dependents dependents(tangents, Dependents::Through::anything);
  return dependents.program(rule(tangents));
}

}  // namespace jacana::autodiff
