#pragma once

#include <optional>

#include "jit/graph/index_map.hpp"

namespace jacana::passes {

/// A tensor's elements as a nest of loops sees them: one index for each position on the unrolled axes.
struct Tiling {
  Shape extents;
  std::vector<ir::IndexMap> indices;
  bool flat = false;
};

/// `loops` are axes, outermost first.
Tiling tile(const Shape& shape, const std::vector<int>& loops);

/// One loop over the row-major positions.
Tiling flat_tiling(std::int64_t size);

/// The tiling whose loops have these extents, if each of them moves `index` along one whole axis.
std::optional<Tiling> tiling_over(const Shape& shape, const ir::IndexMap& index, bool flat,
                                  const Shape& extents);

}  // namespace jacana::passes
