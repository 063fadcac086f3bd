#pragma once

#include "jit/graph/graph.hpp"

namespace jacana::passes {

/// An equal graph in the form that fusion expects. No elementwise result changes.
///
/// Equal nodes are merged, and views composed. An empty tensor depends on nothing. Small and thin
/// contractions become `dot` reductions. A reduction that is not unrolled has one axis, and goes in blocks if
/// that is long. Checks become `IndexCheck`s.
/// Each has one element, or with `checks_by_lane` one for each index of the long axes.
ir::Graph simplify(const ir::Graph& graph, bool checks_by_lane = false);

/// Copies each output of a body that would share memory with a parameter or with another output. One of the
/// first `carries` may still be its own parameter.
void separate_outputs(ir::Graph& body, int carries);

}  // namespace jacana::passes
