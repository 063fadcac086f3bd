#pragma once

#include <optional>

#include "jit/graph/graph.hpp"

/// How operations carry a division of their tensors into tiles.
///
/// Tiles are numbered by some digits, such as a sequence, a head and a row. A tile takes one value of each
/// digit but the last, and a run of values of that. So a tile of a tensor is a tensor of the same rank, and
/// each operation, a view too, acts on tiles just as it does on whole tensors.
namespace jacana::passes {

/// A digit is `index / inner % extent` on this axis. The digits of an axis are its leading ones, in order.
struct DigitPlace {
  /// -1 if all values of the digit share the tensor.
  int axis = -1;
  std::int64_t inner = 0;

  auto operator<=>(const DigitPlace&) const = default;
};

/// Where each digit lies in one tensor.
using Cut = std::vector<DigitPlace>;

/// Whether no two tiles share an element.
bool has_all_digits(const Cut& cut);

/// The shape of a tile that takes `lengths` of the digits' `extents`.
Shape tile_shape(Shape shape, const Cut& cut, const Shape& extents, const Shape& lengths);

/// A node that is computed tile by tile. If its operands have a digit that it lacks, it is a sum over that.
struct CutNode {
  Cut result;
  std::vector<Cut> operands;
};

/// What a tile of a node needs, if it needs no more than tiles.
std::optional<CutNode> cut_by_result(const ir::Graph& graph, ir::NodeId id, const Cut& cut,
                                     const Shape& extents);

/// What a tile of one of its operands gives. `cut` has all digits.
std::optional<CutNode> cut_by_operand(const ir::Graph& graph, ir::NodeId id, std::size_t operand,
                                      const Cut& cut, const Shape& extents);

}  // namespace jacana::passes
