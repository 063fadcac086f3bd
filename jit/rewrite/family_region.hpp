#pragma once

#include "jit/rewrite/tile_family.hpp"

namespace jacana::passes {

/// Copies the members that some exits need, and the formulas that those read, into a region.
/// Returns the exits' nodes in `out`. `renamed` has the nodes of `out` that stand for those of the graph.
std::vector<ir::NodeId> add_family_region(GraphBuilder& out, const std::vector<ir::NodeId>& renamed,
                                          const Survey& survey, const std::vector<int>& owners,
                                          const Family& family, const std::set<ir::NodeId>& members,
                                          const std::vector<ir::NodeId>& exits);

}  // namespace jacana::passes
