#pragma once

#include <optional>

#include "jit/schedule/addressing.hpp"

namespace jacana::passes {

/// The kernel of one group. `places` has an entry for each node of the graph.
Launch lower_group(const ir::Graph& graph, const Fusion& fusion, const Group& group,
                   const std::vector<Place>& places);

/// A whole loop as one kernel with its carries in registers, if its body fuses into one.
std::optional<Launch> lower_loop(const ir::Loop& loop, const ProcedureStep& step);

/// Fills in how a matrix product can be cut into pieces, and what it costs.
ProductStep with_pieces(ProductStep step);

}  // namespace jacana::passes
