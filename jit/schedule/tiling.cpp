#include "jit/schedule/tiling.hpp"

#include <algorithm>

#include "jit/analysis/layout.hpp"
#include "jit/schedule/index_propagation.hpp"

namespace jacana::passes {

using ir::IndexMap;

Tiling tile(const Shape& shape, const std::vector<int>& loops) {
  const auto rank = static_cast<int>(shape.size());
  Tiling tiling;
  IndexMap index(rank, static_cast<int>(loops.size()));
  for (const int axis : loops) {
    index.coefficient(axis, static_cast<int>(tiling.extents.size())) = 1;
    tiling.extents.push_back(shape[axis]);
  }
  std::vector<int> unrolled;
  for (int axis = 0; axis < rank; ++axis) {
    if (index.is_constant(axis)) unrolled.push_back(axis);
  }
  tiling.indices = unroll(index, unrolled, shape);
  return tiling;
}

Tiling flat_tiling(std::int64_t size) { return {{size}, {IndexMap::identity(1)}, true}; }

std::optional<Tiling> tiling_over(const Shape& shape, const IndexMap& index, bool flat,
                                  const Shape& extents) {
  const std::int64_t size = element_count(shape);
  if (flat) return extents == Shape{size} ? std::optional(flat_tiling(size)) : std::nullopt;
  std::vector<int> loops;
  for (int loop = 0; loop < index.variables(); ++loop) {
    int axis = 0;
    while (axis < std::ssize(shape) && index.coefficient(axis, loop) == 0) ++axis;
    if (axis == std::ssize(shape) || shape[axis] != extents[loop]) return std::nullopt;
    if (std::ranges::count(loops, axis) > 0) return std::nullopt;
    loops.push_back(axis);
  }
  if (size / element_count(extents) > most_unrolled) return std::nullopt;
  return tile(shape, loops);
}

}  // namespace jacana::passes
