#pragma once

#include "jit/graph/graph.hpp"

namespace jacana::passes {

/// The graph without the nodes that neither its outputs nor its effects need. Its loops and branches, nested
/// ones too, lose the carries, results and inputs that nothing needs. Its own parameters all stay.
ir::Graph without_unused(const ir::Graph& graph);

}  // namespace jacana::passes
