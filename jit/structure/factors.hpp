#pragma once

#include "jit/graph/graph_builder.hpp"

/// Finds how a Jacobian's rows are made of smaller things.
namespace jacana::passes {

/// It has the axes (rows..., group, term, line). The rows may lie on several axes, so that a factor which
/// several rows share stays a broadcast.
struct Factor {
  ir::NodeId node = 0;
  std::int64_t lines = 0;
  /// Each term has a single one, as in an embedding. `node` then has one line, with the ones' positions.
  bool is_one_hot = false;
};

/// In each group of its columns, a row is the matrix left^T right. At most one factor is one-hot.
struct Factors {
  Factor left;
  Factor right;
  /// If it is there, each row is multiplied by it element by element. Its axes are (group, left's line,
  /// right's line).
  std::optional<ir::NodeId> mask;
};

bool adds_floats(const GraphBuilder& graph, const ir::Node& node);

/// Nodes of as many rows that together hold the Jacobian's columns, in any order, but for some that are zero.
/// `past_casts` lets them have other float dtypes, as the columns do before mixed precision rounds them.
std::vector<ir::NodeId> column_blocks(const GraphBuilder& graph, ir::NodeId jacobian, std::int64_t rows,
                                      bool past_casts);

/// Of a node whose elements are so many rows, if it is made of products and scatters in this dtype.
std::optional<Factors> factors_of(GraphBuilder& graph, ir::NodeId block, std::int64_t rows, DType dtype);

/// From one float dtype to another.
ir::NodeId converted_to(GraphBuilder& graph, ir::NodeId id, DType dtype);

/// The derivative product of a node and one that broadcasts to it.
ir::NodeId multiplied(GraphBuilder& graph, ir::NodeId id, ir::NodeId by);

/// 1 where two positions along an axis of this extent are the same, and 0 elsewhere.
ir::NodeId coincidences(GraphBuilder& graph, ir::NodeId a, ir::NodeId b, std::int64_t extent, DType dtype);

}  // namespace jacana::passes
