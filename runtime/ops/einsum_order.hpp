#pragma once

#include <bitset>
#include <utility>

#include "runtime/ops/einsum_notation.hpp"

namespace jacana::ops {

using LabelSet = std::bitset<label_count>;

/// The positions, in ascending order, of the two factors to multiply first. For a few factors it starts the
/// order with the fewest multiplications; for many it is the pair that frees most memory.
std::pair<std::size_t, std::size_t> first_pair(const std::vector<LabelSet>& factors, const LabelSet& output,
                                               const Shape& extents);

}  // namespace jacana::ops
