#include "runtime/ops/control/guards.hpp"

#include <algorithm>

#include "runtime/ops/linalg/matrices.hpp"

namespace jacana::ops {

using namespace trace;

namespace {

bool may_fail(const Equation& equation) { return equation.primitive->may_fail(); }

/// Whether its derivative turns a zero cotangent into NaN where an operand is not finite, or is singular.
/// Elsewhere a zero factor wins.
bool multiplies_plainly(const Equation& equation) {
  const Primitive& primitive = *equation.primitive;
  const bool is_on_matrices = primitive.name() == "matmul" || primitive.name() == "pinv" ||
                              dynamic_cast<const MatrixPrimitive*>(&primitive) != nullptr;
  return is_on_matrices && primitive.differentiates(0) && is_inexact(equation.inputs[0].dtype());
}

bool holds_failure(const Program* body) { return find_equation(*body, may_fail) != nullptr; }
bool holds_plain_product(const Program* body) { return find_equation(*body, multiplies_plainly) != nullptr; }

/// An equation that multiplies plainly, with `wanted` as a further input. It lasts only until it is batched,
/// since it has to know which operands the members share. Its masks are in derivatives alone.
class Shielded : public Primitive {
 public:
  explicit Shielded(const Equation& plain) : plain_{plain.inputs, {plain}, plain.outputs} {}

  std::string_view name() const override { return primitive().name(); }

  ir::Values lower(const ir::Values& x, const Types& results) const override {
    return primitive().lower(head(x, count()), results);
  }

  /// So that a further condition joins its own.
  bool may_fail() const override { return true; }
  Tensors guarded(const Tensors& x, const Tensor& wanted) const override {
    return applied(head(x, count()), x.back() & wanted);
  }

  Batch batch(const Equation& /*at*/, const Batch& x, std::int64_t size) const override {
    const auto masked = [wanted = with_batch_axis(x.back(), size)](const Tensor& operand) {
      return chosen_by_member(wanted, operand, literal_like(0, operand));
    };
    const Batch operands = head(x, count());
    if (std::ranges::none_of(operands, &Batched::batched)) return replay_batched(plain_, operands, size);
    const bool shares_matrix = !operands[0].batched || (name() == "matmul" && !operands[1].batched);
    Batch changed = operands;
    for (std::size_t i = 0; i < count(); ++i) {
      if (!primitive().differentiates(i) || (shares_matrix && !operands[i].batched)) continue;
      const Tensor operand = with_batch_axis(operands[i], size);
      changed[i] = {shares_matrix ? masked(operand) : standing_for(masked(operand), operand)};
    }
    Batch results = replay_batched(plain_, changed, size);
    // A member's own cotangent can be masked afterwards, but that of a shared matrix sums over the members.
    // So that derivative is taken where the others' operands are zero.
    if (shares_matrix)
      results[0].value = standing_for(results[0].value, replay_batched(plain_, operands, size)[0].value);
    return results;
  }

  Tensors applied(Tensors operands, const Tensor& wanted) const {
    const Within within(mixing_devices);
    operands.push_back(wanted);
    return emit(std::make_shared<Shielded>(*this), std::move(operands), types_of(plain_.outputs));
  }

 private:
  const Primitive& primitive() const { return *plain_.equations[0].primitive; }
  std::size_t count() const { return plain_.inputs.size(); }

  Program plain_;
};

/// What was known before the trace of `wanted` began is the same for all members.
bool may_differ_by_member(const Tensors& operands, const Tensor& wanted) {
  return std::ranges::any_of(operands,
                             [&](const Tensor& x) { return x.internal().trace >= wanted.internal().trace; });
}

Tensors replay_for_members(const Program& body, const Batch& inputs, const Tensor& wanted, bool guarded) {
  const std::int64_t size = wanted.shape()[0];
  if (!guarded) return with_batch_axis(replay_batched(body, inputs, size), size);
  const auto member = [&](const Tensors& x) { return replay_guarded(body, tail(x, 1), x[0]); };
  return map_batch(member, joined(Batch{{wanted}}, inputs), size);
}

}  // namespace

Tensor chosen_by_member(const Tensor& condition, const Tensor& a, const Tensor& b) {
  return where(reshaped(condition, joined(condition.shape(), Shape(a.ndim() - 1, 1))), a, b);
}

Tensors replay_guarded(const Program& body, const Tensors& inputs, const Tensor& wanted) {
  Environment values;
  values.set(body.inputs, inputs);
  for (const Equation& equation : body.equations) {
    const Tensors operands = values(equation.inputs);
    const std::vector<const Program*> bodies = equation.primitive->bodies();
    const bool fails = may_fail(equation) || std::ranges::any_of(bodies, holds_failure);
    const bool differs = may_differ_by_member(operands, wanted);
    if (fails || (differs && std::ranges::any_of(bodies, holds_plain_product))) {
      values.set(equation.outputs, equation.primitive->guarded(operands, wanted));
    } else if (differs && multiplies_plainly(equation)) {
      values.set(equation.outputs, Shielded(equation).applied(operands, wanted));
    } else {
      values.run(equation);
    }
  }
  return values(body.outputs);
}

Tensors replay_step_for_members(const Program& body, const Batch& inputs, const Tensor& wanted) {
  return replay_for_members(body, inputs, wanted, holds_failure(&body));
}

Tensors replay_branch_for_members(const Program& body, const Batch& inputs, const Tensor& wanted) {
  return replay_for_members(body, inputs, wanted, holds_failure(&body) || holds_plain_product(&body));
}

}  // namespace jacana::ops
