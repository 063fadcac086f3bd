#pragma once

#include "jit/graph/graph_builder.hpp"

namespace jacana::passes {

/// Adds a `Loop` whose body has these outputs, and returns its results. The body's builder is then spent.
///
/// A backward pass may stack or sum products in the loop, where a Gramian of this type cannot see their
/// factors. If the factors take less room, the loop stacks those, and they are multiplied after it.
std::vector<ir::NodeId> add_before_products(GraphBuilder& outer, ir::Node loop, GraphBuilder& body,
                                            const std::optional<ir::TensorType>& gramian);

}  // namespace jacana::passes
