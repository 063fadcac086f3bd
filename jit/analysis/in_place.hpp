#pragma once

#include <unordered_map>

#include "jit/graph/graph.hpp"

namespace jacana::passes {

/// Whether a view or a reshape has all its input's elements in their order, and so can share its memory.
bool is_alias(const ir::Graph& graph, const ir::Node& node);

/// The first node behind `id` that is no view or reshape.
ir::NodeId viewed_node(const ir::Graph& graph, ir::NodeId id);

/// The scatters that can write into their base, each with the other nodes that read the base and must run
/// first. The first `carries` parameters may be written, if the result is the output of the same number.
std::unordered_map<ir::NodeId, std::vector<ir::NodeId>> updates_in_place(const ir::Graph& graph, int carries);

}  // namespace jacana::passes
