#pragma once

#include <optional>

#include "jit/graph/graph.hpp"

namespace jacana::passes {

/// Finds the matrix products whose results are far larger than their operands, as attention's scores are, and
/// writes all the work on such a result as loops over its tiles, so that it never exists whole. Work that
/// must wait for other parts of the graph, as a backward pass does, computes the tiles again. `tile_bytes` is
/// the size of a core's cache. Nothing if that pays nowhere.
///
/// A graph that is `in_loop` may be a tile already, and is cut further only if nothing large stays whole.
std::optional<ir::Graph> tile_products(const ir::Graph& graph, std::int64_t tile_bytes, bool in_loop);

}  // namespace jacana::passes
