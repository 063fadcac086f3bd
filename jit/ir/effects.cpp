#include "jit/ir/effects.hpp"

#include <algorithm>

namespace jacana::ir {

bool has_effect(const Node& node) {
  const auto* procedure = node.as<Procedure>();
  if (procedure == nullptr) return false;
  const auto within = [](const std::shared_ptr<const Graph>& body) {
    return std::ranges::any_of(body->nodes, has_effect);
  };
  return std::visit(
      Overloaded{
          [&](const Loop& loop) { return within(loop.body); },
          [&](const While& loop) { return within(loop.condition) || within(loop.body); },
          [&](const Branch& branch) { return within(branch.if_true) || within(branch.if_false); },
          [](const Call& call) { return dynamic_cast<const Effect*>(call.routine.get()) != nullptr; },
      },
      procedure->kind);
}

}  // namespace jacana::ir
