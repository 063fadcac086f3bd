#pragma once

#include "jit/graph/graph_builder.hpp"

namespace jacana::passes {

/// What the first local rule that matches puts in the place of `node`, if any does. The node is not in the
/// graph yet, but its inputs are, and have been simplified.
std::optional<ir::NodeId> apply_rules(GraphBuilder& graph, const ir::Node& node);

}  // namespace jacana::passes
