#pragma once

#include "jit/graph/graph.hpp"

namespace jacana::passes {

/// Rewrites the long serial chains of a graph, which would leave a GPU idle, as parallel work whose result
/// does not depend on the order in which threads run: running sums go in blocks, and scatters use integer
/// atomics.
ir::Graph parallelize(const ir::Graph& graph);

}  // namespace jacana::passes
