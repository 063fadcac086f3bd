#pragma once

#include "jit/graph/graph_builder.hpp"

namespace jacana::passes {

/// The variable that runs along an axis in steps of one, and along no other.
std::optional<int> variable_along(const ir::IndexMap& map, int axis, const Shape& extents);

/// Adds an elementwise node, a view or a reduction. If an operand has merged the axes of something computed,
/// which would store that, the node works on the split axes instead, and the merge comes after it.
ir::NodeId add_before_merging(GraphBuilder& graph, ir::Node node);

}  // namespace jacana::passes
