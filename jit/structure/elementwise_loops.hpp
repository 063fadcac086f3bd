#pragma once

#include "jit/graph/graph.hpp"

namespace jacana::passes {

/// Writes each loop whose steps are independent and elementwise as operations on all its steps at once. They
/// can run as one kernel, which holds no more than the loop would. Nothing if there is no such loop.
std::optional<ir::Graph> batch_loops(const ir::Graph& graph);

}  // namespace jacana::passes
