#pragma once

#include "jit/schedule/addressing.hpp"

namespace jacana::passes {

/// The kernel of one group. `places` has the slot for each node of the graph.
Launch lower_group(const ir::Graph& graph, const Fusion& fusion, const Group& group,
                   const std::vector<SlotId>& places, const Machine& machine);

/// Fills in how a matrix product can be cut into pieces, and what it costs.
ProductStep with_pieces(ProductStep step);

}  // namespace jacana::passes
