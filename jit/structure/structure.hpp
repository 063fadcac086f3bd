#pragma once

#include "jit/graph/graph.hpp"

namespace jacana::passes {

/// An equal graph that uses the structure of derivatives: what is diagonal is computed on its diagonal, and a
/// Gramian from its Jacobian's factors. Nothing if the graph has no such structure.
std::optional<ir::Graph> with_structure(const ir::Graph& graph);

}  // namespace jacana::passes
