#pragma once

#include "jit/ir/graph.hpp"

namespace jacana::passes {

/// Whether a node is a loop whose steps are independent and elementwise. They can run as one kernel, which
/// holds no more than the loop would.
bool is_elementwise_loop(const ir::Node& node);

/// The graph with each such loop written as operations on all its steps at once.
ir::Graph without_elementwise_loops(const ir::Graph& graph);

}  // namespace jacana::passes
