#pragma once

#include <algorithm>

#include "runtime/core/program.hpp"

/// Operations that others wait for, and that are therefore never deferred, dropped, merged or reordered.
namespace jacana::trace {

/// Outside any trace it runs at the call. Inside, it belongs to the innermost trace whatever its inputs, and
/// runs in the order of the calls. It has one result or more.
class Effect : public Primitive, public std::enable_shared_from_this<Effect> {
 public:
  explicit Effect(const Properties& properties) : Primitive(properties) { properties_.has_effect = true; }

  /// All operands are dense and row-major.
  virtual void perform(std::span<const void* const> inputs, std::span<void* const> outputs) const = 0;

  ir::Values lower(const ir::Values& x, const Types& results) const final;
};

inline bool applies_effect(const Equation& equation) { return equation.properties().has_effect; }
inline bool has_effect(const Program& program) {
  return std::ranges::any_of(program.equations, applies_effect);
}

/// Whether it prints, itself or in a body.
bool prints(const Properties& primitive);
/// Whether it has any other effect, such as a collective.
bool does_more_than_print(const Equation& equation);

/// While it lives, what this thread applies prints nothing. It is for a body that is computed once more.
class Muted {
 public:
  Muted();
  Muted(const Muted&) = delete;
  Muted& operator=(const Muted&) = delete;
  ~Muted();

  static bool active();
};

/// The results of the effects whose derivatives must run even if no target depends on them, because another
/// rank's may. Those that only a custom rule stands for are left out.
Tensors results_awaited(std::span<const Equation> equations);

struct Lowered {
  ir::Graph graph;
  /// Of the parameters that follow the given ones.
  std::vector<ir::Buffer> data;
  Device device = Device::cpu;  ///< Where it should run.
};
/// The graph of a program that captures nothing, with all its effects in order.
Lowered lower_with_effects(const Program& program, const ir::Values& inputs, const ir::Values& parameters);

}  // namespace jacana::trace
