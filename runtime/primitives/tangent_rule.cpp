#include "runtime/primitives/tangent_rule.hpp"

#include "runtime/primitives/batching.hpp"

namespace jacana::ops {
namespace {

using namespace trace;

struct WithTangentRule : BatchedByLeadingAxes {
  WithTangentRule(const Properties& properties, TangentRule rule)
      : BatchedByLeadingAxes(properties), rule(std::move(rule)) {}

  ir::Values lower(const ir::Values& x, const Types& /*results*/) const override { return {x.back()}; }
  Tensors jvp(const Equation& at, const Tensors& dx) const override { return {rule(at, dx)}; }

  TangentRule rule;
};

}  // namespace

Tensor with_tangent_rule(const Properties& properties, Tensors inputs, TangentRule rule) {
  TensorType type = type_of(inputs.back());
  return emit(WithTangentRule(properties, std::move(rule)), std::move(inputs), std::move(type));
}

Tensor refusing_derivative(std::string_view name, const Tensors& sources, const Tensor& value,
                           const char* message) {
  return with_tangent_rule(
      {name, {}, first_inputs(sources.size())}, joined(sources, Tensors{value}),
      [message](const Equation&, const Tensors&) -> Tensor { throw TypeError(message); });
}

}  // namespace jacana::ops
