#pragma once

#include <bitset>
#include <utility>

#include "jacana/tensor.hpp"

namespace jacana::ops {

/// Names an axis. The axes of an ellipsis come first, aligned at their end, and then the letters in order.
using Label = int;
using Labels = std::vector<Label>;
inline constexpr int label_count = 2 * max_rank;

/// The meaning of einsum's subscripts for some operands.
struct Notation {
  std::vector<Labels> inputs;
  Labels output;
  Shape extents = Shape(label_count, 1);  ///< By label, after broadcasting.
};

/// Throws if the subscripts are malformed or do not fit the operands.
Notation parse_subscripts(std::string_view subscripts, const Tensors& operands);

using LabelSet = std::bitset<label_count>;

/// The positions, in ascending order, of the two factors to multiply first. For a few factors it starts the
/// order with the fewest multiplications; for many it is the pair that frees most memory.
std::pair<std::size_t, std::size_t> first_pair(const std::vector<LabelSet>& factors, const LabelSet& output,
                                               const Shape& extents);

}  // namespace jacana::ops
