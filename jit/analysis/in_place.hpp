#pragma once

#include <unordered_map>

#include "jit/graph/graph.hpp"

namespace jacana::passes {

/// Whether a view or a reshape has all its input's elements in their order, and so can share its memory.
bool is_alias(const ir::Graph& graph, const ir::Node& node);

/// The first node behind `id` that is no view or reshape.
ir::NodeId viewed_node(const ir::Graph& graph, ir::NodeId id);

/// A node that can take over the memory of the tensor that it changes.
struct Update {
  ir::NodeId base = 0;
  /// The other nodes that read the base, which must run first.
  std::vector<ir::NodeId> readers;
};

/// The scatters that can do so, and the results of loops that scatter into a carry. The first `carries`
/// parameters may be changed, if the result is the output of the same number.
std::unordered_map<ir::NodeId, Update> updates_in_place(const ir::Graph& graph, int carries);

}  // namespace jacana::passes
