#pragma once

#include "jit/graph/graph_builder.hpp"

namespace jacana::passes {

/// Whether it is a square product of derivatives.
bool may_be_gramian(const ir::Node& node);

/// If a node is J J^T for a derivative J whose rows are each a matrix product, adds an equal node that does
/// not hold J whole. For outer products that is (X X^T) o (D D^T).
std::optional<ir::NodeId> factored_gramian(GraphBuilder& graph, const ir::Node& node);

}  // namespace jacana::passes
