#pragma once

#include "jit/graph/graph.hpp"

/// The gradient of a lookup is a scatter of a few rows into zeros. Elementwise work on it, and the sums and
/// extremes of that work, need only those rows and one number that stands for all the others. So does the
/// update of the table that was looked up.
namespace jacana::passes {

/// What the caller can take in the place of an output.
enum class RowsOver : std::uint8_t {
  nothing,    ///< The output must stay dense.
  scalar,     ///< Rows, and one number for all the other elements.
  parameter,  ///< Rows, and a parameter that has all the other elements.
};

/// An output that the new graph gives as rows: slices of the first axis, with the bits that the dense output
/// has there. A repeated position has the same row each time.
struct RowOutput {
  std::size_t output = 0;  ///< Its number, where the rows now are.
  std::int64_t count = 0;
  std::size_t positions = 0;  ///< The number of an added output, of int64 positions that are in range.
  /// Without a parameter, an added output that fills the rest. With one, an added bool output that says
  /// whether the rest equals the parameter. If that is false, only the dense graph has the answer.
  std::size_t rest = 0;
  std::optional<int> parameter;
};

struct RowGraph {
  ir::Graph graph;
  std::vector<RowOutput> outputs;
};

/// Smaller tensors are not worth the search for repeated rows.
inline constexpr std::int64_t least_bytes_for_rows = 256 << 10;

/// Nothing unless some output becomes rows. `wanted` has an entry for each of the first outputs.
std::optional<RowGraph> keep_touched_rows(const ir::Graph& graph, std::span<const RowsOver> wanted);

}  // namespace jacana::passes
