#pragma once

#include <optional>

#include "jit/ir/graph.hpp"

/// How a `Contract` is best run.
namespace jacana::passes {

/// Whether the packed matrix product beats a fused loop.
bool wants_matrix_routine(DType dtype, std::int64_t rows, std::int64_t depth, std::int64_t columns);

/// One operand, or the result, seen with its axes in another order, and the shape that merges them.
struct Regrouping {
  Shape ordered;
  ir::IndexMap map;
  Shape merged;
};

/// A batch of products that share an operand, as fewer and larger ones: a batch axis along which only the
/// left operand varies joins the rows, and one along which only the right does joins the columns.
struct MergedContraction {
  Regrouping left;
  Regrouping right;
  /// Its `map` reads the result, in the shape `ordered`, as the original product.
  Regrouping result;
};

/// Nothing if the products are better left as they are.
std::optional<MergedContraction> merge_batch(const ir::Graph& graph, const ir::Node& contract);

}  // namespace jacana::passes
