#include "runtime/linearize/custom_scope.hpp"

#include <algorithm>

#include "jacana/elementwise.hpp"
#include "runtime/linearize/custom_rules.hpp"
#include "runtime/primitives/elementwise_rule.hpp"

namespace jacana::autodiff {

using namespace trace;

CustomScope::CustomScope() { recorders().push_back(this); }

CustomScope::CustomScope(const Tensors& arguments) : is_rule_(false) {
  insert(covered_, arguments);
  recorders().push_back(this);
}

CustomScope::~CustomScope() { std::erase(recorders(), this); }

void CustomScope::observe(const Equation& equation, TraceId /*owner*/) {
  if (std::ranges::none_of(equation.inputs, [&](const Tensor& x) { return covers(x); })) return;
  const auto enclosing = std::span(recorders().begin(), std::ranges::find(recorders(), this));
  for (std::size_t i = 0; i < equation.inputs.size(); ++i) {
    const Tensor& x = equation.inputs[i];
    if (covers(x) || !equation.primitive->differentiates(i)) continue;
    if (std::ranges::any_of(enclosing, [&](const Recorder* outer) { return outer->watches(x); })) return;
  }
  insert(covered_, equation.outputs);
}

Tensor refusing_derivative(Tensor y, const Tensors& converted) {
  const auto refuse = [](const Tensor& /*x*/, const Tensor& /*dx*/) -> Tensor {
    throw TypeError(
        "custom_jvp or custom_vjp: the function or its rule converts a tensor to an array or a number, so it "
        "has no second derivative. Compute what the rule needs with Jacana's functions, or with another "
        "function that has a rule.");
  };
  if (!y.defined() || !is_inexact(y.dtype())) return y;
  for (const Tensor& x : converted) {
    if (is_watched(x)) y = y * with_tangent(x, ops::literal(1, y.dtype()), {}, refuse);
  }
  return y;
}

}  // namespace jacana::autodiff
