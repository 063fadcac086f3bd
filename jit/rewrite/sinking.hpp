#pragma once

#include "jit/analysis/traits.hpp"

namespace jacana::passes {

/// Moves into the bodies of a loop or a branch the fixed operands that cost nothing to compute there:
/// constants and seeds, which then fold, and views, which then need no copy. `procedure` is about to join
/// `graph`.
void sink_operands(const ir::Graph& graph, const std::vector<Traits>& traits, ir::Node& procedure);

}  // namespace jacana::passes
