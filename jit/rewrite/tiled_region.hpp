#pragma once

#include "jit/graph/graph_builder.hpp"
#include "jit/rewrite/cuts.hpp"

namespace jacana::passes {

/// A part of a graph that can run tile by tile.
struct TiledRegion {
  /// With the types of whole tensors. An output that lacks a digit is a sum over it.
  ir::Graph graph;
  /// For each node.
  std::vector<Cut> cuts;
  /// Of the digits.
  Shape extents;
  /// How much of the last digit a tile takes.
  std::int64_t length = 1;
};

/// Adds loops that compute the region from these operands, and returns the nodes of its outputs. The steps of
/// the outer loop are independent, and those of the inner one carry the sums. How the terms are grouped
/// follows from the shapes alone.
std::vector<ir::NodeId> add_tiled(GraphBuilder& graph, TiledRegion region,
                                  const std::vector<ir::NodeId>& operands);

/// Adds floats, or integers.
extern const ir::ScalarFunction tile_sum;

}  // namespace jacana::passes
