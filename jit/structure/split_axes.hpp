#pragma once

#include "jit/graph/graph_builder.hpp"

namespace jacana::passes {

/// The variable that runs along an axis in steps of one, and along no other.
std::optional<int> variable_along(const ir::IndexMap& map, int axis, const Shape& extents);

/// Adds an elementwise node, a view or a reduction. If an operand has merged the axes of something computed,
/// which would store that, the node works on the split axes instead, and the merge comes after it.
ir::NodeId add_before_merging(GraphBuilder& graph, ir::Node node);

/// An equal node. If it is a view that splits again what a reshape has merged, it reads past that reshape,
/// which would be a copy.
ir::NodeId past_reshapes(GraphBuilder& graph, ir::NodeId id);

/// Adds a matrix product or a scatter, whose operands have equal axes before `batch_axes`. If an operand has
/// merged a broadcast into those, which would copy it, the node works on the split axes instead.
ir::NodeId add_on_split_batch(GraphBuilder& graph, ir::Node node, int batch_axes);

}  // namespace jacana::passes
