#pragma once

#include "jit/graph/graph.hpp"

namespace jacana::passes {

/// An equal graph whose loops do less, or nothing if it has no loop. It runs before `simplify`.
///
/// Loops that run the same carries from the same inputs become one. A carry that never changes becomes a
/// constant, and costly work on constants alone moves out. What nothing needs is dropped. A loop with an
/// effect is left as it is.
std::optional<ir::Graph> trim_loops(const ir::Graph& graph);

}  // namespace jacana::passes
