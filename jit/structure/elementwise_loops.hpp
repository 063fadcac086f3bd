#pragma once

#include "jit/graph/graph.hpp"

namespace jacana::passes {

/// Writes each loop whose steps are independent and elementwise as operations on all its steps at once. The
/// structure pass can then keep the row loop of a Jacobian on its diagonal. Nothing if there is no such loop.
std::optional<ir::Graph> batch_loops(const ir::Graph& graph);

}  // namespace jacana::passes
