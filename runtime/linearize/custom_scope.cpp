#include "runtime/linearize/custom_scope.hpp"

#include <algorithm>

namespace jacana::autodiff {

using namespace trace;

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

}  // namespace jacana::autodiff
