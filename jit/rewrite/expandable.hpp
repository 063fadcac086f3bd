#pragma once

#include "jit/graph/graph_builder.hpp"

namespace jacana::passes {

/// A second base for a routine that ordinary nodes can stand for, so that it fuses. Until `simplify` it is
/// one node, which is cheap to record and to look up in a cache.
struct Expandable {
  virtual ~Expandable() = default;
  /// Adds a node for each result of the call. None if the routine is to run after all.
  virtual std::vector<ir::NodeId> expand(GraphBuilder& graph, const ir::Node& call) const = 0;
};

}  // namespace jacana::passes
