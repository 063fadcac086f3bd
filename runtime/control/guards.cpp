#include "runtime/control/guards.hpp"

#include <algorithm>

#include "jacana/elementwise.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana::ops {

using namespace trace;

namespace {

bool may_fail(const Equation& equation) { return equation.primitive->may_fail(); }

bool holds_failure(const Program* body) { return find_equation(*body, may_fail) != nullptr; }

}  // namespace

Tensor chosen_by_member(const Tensor& condition, const Tensor& a, const Tensor& b) {
  return where(reshaped(condition, joined(condition.shape(), Shape(a.ndim() - 1, 1))), a, b);
}

Tensors replay_guarded(const Program& body, const Tensors& inputs, const Tensor& wanted) {
  Environment values;
  values.set(body.inputs, inputs);
  for (const Equation& equation : body.equations) {
    if (may_fail(equation) || std::ranges::any_of(equation.primitive->bodies(), holds_failure)) {
      values.set(equation.outputs, equation.primitive->guarded(values(equation.inputs), wanted));
    } else {
      values.run(equation);
    }
  }
  return values(body.outputs);
}

Tensors replay_for_members(const Program& body, const Batch& inputs, const Tensor& wanted) {
  const std::int64_t size = wanted.shape()[0];
  if (!holds_failure(&body)) return with_batch_axis(replay_batched(body, inputs, size), size);
  const auto member = [&](const Tensors& x) { return replay_guarded(body, tail(x, 1), x[0]); };
  return map_batch(member, joined(Batch{{wanted}}, inputs), size);
}

}  // namespace jacana::ops
