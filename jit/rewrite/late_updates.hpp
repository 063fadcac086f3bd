#pragma once

#include "jit/graph/graph.hpp"

namespace jacana::passes {

/// Reorders the nodes so that scatters and procedures come after all that does not wait for one. An update
/// can only be in place if it is the last node to read its base.
void delay_updates(ir::Graph& graph);

}  // namespace jacana::passes
