#include "runtime/primitives/elementwise_rule.hpp"

#include <algorithm>

#include "jacana/manipulation.hpp"
#include "jit/base/flat_map.hpp"
#include "jit/base/per_thread.hpp"
#include "runtime/core/checks.hpp"
#include "runtime/primitives/batching.hpp"
#include "runtime/primitives/host_cast.hpp"
#include "runtime/primitives/reduce.hpp"

namespace jacana::ops {
namespace {

using namespace trace;

class Elementwise : public Primitive, public HasTangentVariant {
 public:
  explicit Elementwise(const ElementwiseRule& rule)
      : Primitive({rule.function.name, rule.regularity}), rule_(&rule) {
    if (rule.regularity.form == Form::other) properties_.regularity.form = Form::elementwise;
    if (rule.jvp == nullptr) properties_.differentiable = no_inputs;
    if (rule.function.role == ir::ScalarFunction::Role::cast) properties_.role = Role::cast;
  }

  std::shared_ptr<const Primitive> on_tangents(const Mask& tangents) const override {
    // Only an operand whose zero makes the result zero is one in which the operation is linear.
    const bool is_linear = rule_->on_tangents != nullptr && tangents[0] != tangents[1] &&
                           (rule_->regularity.absorbing_operands & (tangents[0] ? 1 : 2)) != 0;
    return is_linear ? std::make_shared<const Elementwise>(*rule_->on_tangents) : nullptr;
  }

  ir::Values lower(const ir::Values& x, const Types& results) const override {
    ir::Values operands;
    operands.reserve(x.size());
    for (const ir::Value& operand : x) operands.push_back(ir::broadcast(operand, results[0].shape));
    return {ir::make(ir::Elementwise{&rule_->function}, results[0], std::move(operands))};
  }

  Tensors jvp(const Equation& at, const Tensors& dx) const override {
    const Point point{at.inputs, at.outputs[0]};
    // As one choice and not a sum of two, it can run in place.
    if (rule_->function.role == ir::ScalarFunction::Role::select && dx[1].defined() && dx[2].defined())
      return {apply(*rule_, point.y.dtype(), {at.inputs[0], dx[1], dx[2]})};
    Tensor dy;
    for (int i = 0; i < std::ssize(dx); ++i) {
      if (dx[i].defined()) dy = derivative_sum(dy, rule_->jvp(point, i, dx[i]));
    }
    return {dy.defined() ? broadcast_to(dy, point.y.shape()) : dy};
  }

  Tensors transpose(const Equation& at, const Mask& linear, const Tensors& dy) const override {
    if (rule_->transpose == nullptr) return Primitive::transpose(at, linear, dy);
    Tensors dx(linear.size());
    for (int i = 0; i < std::ssize(dx); ++i) {
      if (linear[i]) dx[i] = sum_to_shape(rule_->transpose({at.inputs, {}}, i, dy[0]), at.inputs[i].shape());
    }
    return dx;
  }

  Batch batch(const Equation& at, const Batch& x, std::int64_t /*size*/) const override {
    Tensors operands = values_of(x);
    for (std::size_t i = 0; i < x.size(); ++i) {
      if (!x[i].batched) continue;
      Shape shape = operands[i].shape();
      shape.insert(shape.begin() + 1, at.outputs[0].ndim() - at.inputs[i].ndim(), 1);
      operands[i] = reshape(operands[i], shape);
    }
    return {{apply(*rule_, at.outputs[0].dtype(), std::move(operands))}};
  }

 private:
  const ElementwiseRule* rule_;
};

/// Each thread keeps one for each rule, which spares every operation an allocation.
std::shared_ptr<const Primitive> primitive_for(const ElementwiseRule& rule) {
  auto& known = base::per_thread<ir::FlatMap<const ElementwiseRule*, std::shared_ptr<const Primitive>>>();
  if (const auto* found = known.find(&rule)) return *found;
  return known.try_emplace(&rule, std::make_shared<const Elementwise>(rule)).first;
}

}  // namespace

Tensor apply(const ElementwiseRule& rule, DType result, Tensors operands) {
  Shape shape = operands[0].shape();
  for (const Tensor& operand : operands) {
    if (operand.ndim() > 0 && operand.shape() != shape)
      shape = common_shape(rule.function.name, shape, operand.shape());
  }
  const bool weak = can_be_weak(result) && (shape.empty() || is_inexact(result)) &&
                    std::ranges::all_of(operands, &Tensor::is_weak);
  Types results(1);
  results[0] = {result, std::move(shape)};
  return std::move(emit(primitive_for(rule), std::move(operands), std::move(results), weak)[0]);
}

Tensor apply_promoted(const ElementwiseRule& rule, Domain domain, Tensors operands) {
  operands = promote(rule.function.name, domain, std::move(operands));
  const DType dtype = operands[0].dtype();
  return apply(rule, dtype, std::move(operands));
}

}  // namespace jacana::ops
