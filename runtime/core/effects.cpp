#include "runtime/core/effects.hpp"

#include <ranges>

#include "jit/graph/effects.hpp"
#include "jit/lazy/capture.hpp"

namespace jacana::trace {
namespace {

class EffectRoutine : public ir::Effect {
 public:
  explicit EffectRoutine(std::shared_ptr<const trace::Effect> effect) : effect_(std::move(effect)) {}

  std::string name() const override { return std::string(effect_->properties().name); }
  void run(std::span<const void* const> inputs, std::span<void* const> outputs) const override {
    effect_->perform(inputs, outputs);
  }

 private:
  std::shared_ptr<const trace::Effect> effect_;
};

thread_local int muted_scopes = 0;

bool any_effect(const Properties& primitive, bool (*test)(Role)) {
  if (!primitive.has_effect) return false;
  if (primitive.control_flow == nullptr) return test(primitive.role);
  for (const Program& body : primitive.control_flow->bodies()) {
    for (const Equation& step : body.equations) {
      if (any_effect(step.properties(), test)) return true;
    }
  }
  return false;
}

}  // namespace

bool prints(const Properties& primitive) {
  return any_effect(primitive, [](Role role) { return role == Role::print; });
}

bool does_more_than_print(const Equation& equation) {
  return any_effect(equation.properties(), [](Role role) { return role != Role::print; });
}

Muted::Muted() { ++muted_scopes; }
Muted::~Muted() { --muted_scopes; }
bool Muted::active() { return muted_scopes > 0; }

ir::Values Effect::lower(const ir::Values& x, const Types& results) const {
  return ir::results_of({ir::Call{std::make_shared<const EffectRoutine>(shared_from_this())}, results}, x);
}

Tensors results_awaited(std::span<const Equation> equations) {
  Tensors results;
  if (std::ranges::none_of(equations, applies_effect)) return results;
  Ids cut_off;
  for (const Equation& equation : std::views::reverse(equations)) {
    const bool is_cut_off = holds_any(cut_off, equation.outputs);
    for (std::size_t i = 0; i < equation.inputs.size(); ++i) {
      if (is_cut_off || !equation.primitive->differentiates(i)) cut_off.insert(id_of(equation.inputs[i]));
    }
    if (!is_cut_off && does_more_than_print(equation)) results.push_back(equation.outputs[0]);
  }
  return results;
}

Lowered lower_with_effects(const Program& program, const ir::Values& inputs, const ir::Values& parameters) {
  Tensors effects;
  for (const Equation& equation : program.equations) {
    if (applies_effect(equation)) effects.push_back(equation.outputs[0]);
  }
  // A capture lists nodes in the order of its outputs, so the effects stand in as the first ones.
  const ir::Capture capture(
      effects.empty() ? lower(program, inputs)
                      : lower({program.inputs, program.equations, joined(effects, program.outputs)}, inputs),
      parameters);
  Lowered lowered{capture.graph(), capture.data(), capture.device()};
  lowered.graph.outputs = tail(lowered.graph.outputs, effects.size());
  return lowered;
}

}  // namespace jacana::trace
