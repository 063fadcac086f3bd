#include "jit/graph/effects.hpp"

#include <algorithm>

namespace jacana::ir {

std::vector<const Graph*> bodies_of(const Procedure& procedure) {
  using Graphs = std::vector<const Graph*>;
  return std::visit(Overloaded{
                        [](const Loop& op) { return Graphs{op.body.get()}; },
                        [](const While& op) { return Graphs{op.condition.get(), op.body.get()}; },
                        [](const Branch& op) { return Graphs{op.if_true.get(), op.if_false.get()}; },
                        [](const Call&) { return Graphs{}; },
                    },
                    procedure.kind);
}

bool has_effect(const Procedure& procedure) {
  if (const auto* call = std::get_if<Call>(&procedure.kind))
    return dynamic_cast<const Effect*>(call->routine.get()) != nullptr;
  return std::ranges::any_of(bodies_of(procedure), [](const Graph* body) {
    return std::ranges::any_of(body->nodes, [](const Node& node) { return has_effect(node); });
  });
}

bool has_effect(const Node& node) { return node.is<Procedure>() && has_effect(*node.as<Procedure>()); }

bool may_not_end(const Procedure& procedure) {
  return std::holds_alternative<While>(procedure.kind) ||
         std::ranges::any_of(bodies_of(procedure), [](const Graph* body) {
           return std::ranges::any_of(body->nodes, [](const Node& node) { return may_not_end(node); });
         });
}

bool may_not_end(const Node& node) { return node.is<Procedure>() && may_not_end(*node.as<Procedure>()); }

}  // namespace jacana::ir
