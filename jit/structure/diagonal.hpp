#pragma once

#include "jit/graph/graph_builder.hpp"

/// Tensors that are one constant off some diagonals, and the ways between their whole and compact forms.
namespace jacana::passes {

/// A part of an axis's index: `index / inner % extent`. It is what is left of an axis after a reshape.
struct Digit {
  int axis = 0;
  std::int64_t inner = 1;
  std::int64_t extent = 1;

  bool operator==(const Digit&) const = default;
};

/// The elements where `row == column + offset`. Each column has its row. If some rows have no column, the
/// constraint is a window, and its row is a whole axis.
struct Constraint {
  Digit row;
  Digit column;
  std::int64_t offset = 0;

  bool is_window() const { return row.extent != column.extent; }
  bool operator==(const Constraint&) const = default;
};
using Constraints = std::vector<Constraint>;

/// A tensor that is `outside` unless all its constraints hold. With no constraints it is just `values`.
struct Diagonal {
  Shape shape;
  /// The other elements, without the rows' digits.
  ir::NodeId values = 0;
  /// No two have a digit in common.
  Constraints constraints;
  ir::Constant outside;
  /// It comes from a Jacobian's seed, so the signs of its zeros do not matter.
  bool derivative = false;

  /// Whether this constant may stand for `outside`.
  bool is_outside(const ir::Constant& constant, DType dtype) const;
};

/// A floating-point zero of either sign.
bool is_zero(const ir::Constant& constant, DType dtype);

/// Whether a node is a constant 0, perhaps cast from another dtype as under mixed precision.
bool is_zeros(const GraphBuilder& graph, ir::NodeId id);

/// Those with no digit on this axis.
Constraints clear_of(Constraints constraints, int axis);

/// The shape without the rows' digits.
Shape compact_shape(Shape shape, const Constraints& constraints);

/// The same tensor with only these of its constraints.
Diagonal restricted(GraphBuilder& graph, const Diagonal& x, const Constraints& kept);

/// The elements of `x` on some diagonals. Those of `by_column` lose their rows' digits, and those of `by_row`
/// their columns', a window keeping only its own rows. Together they are the constraints of `x`, unless it
/// has none. A column of extent 1 stands for one that `x` lacks.
ir::NodeId on_diagonals(GraphBuilder& graph, const Diagonal& x, const Constraints& by_column,
                        const Constraints& by_row = {});

/// The same tensor, with row and column exchanged in these of its constraints. None is a window.
Diagonal exchanged(GraphBuilder& graph, Diagonal x, const Constraints& which);

/// Keeps the constraints that can be expressed in the new shape.
Diagonal reshaped(GraphBuilder& graph, const Diagonal& x, const Shape& shape);
Diagonal viewed(GraphBuilder& graph, const Diagonal& x, const Shape& shape, const ir::IndexMap& map);

}  // namespace jacana::passes
