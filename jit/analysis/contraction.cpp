#include "jit/analysis/contraction.hpp"

#include <algorithm>
#include <limits>

#include "jit/analysis/layout.hpp"

namespace jacana::passes {
namespace {

using namespace ir;
using Axes = std::vector<int>;

/// From this size on, the product of one pair of matrices runs at full speed.
constexpr std::int64_t efficient_extent = 64;

bool varies_along(const Node& operand, int axis) {
  const auto* view = operand.as<View>();
  return view == nullptr || view->map.uses(axis);
}

/// Each group of axes becomes one. An axis in no group is read at position 0.
Regrouping regroup(const Shape& shape, const std::vector<Axes>& groups) {
  Regrouping result;
  Axes order;
  for (const Axes& group : groups) {
    std::int64_t& extent = result.merged.emplace_back(1);
    for (const int axis : group) {
      order.push_back(axis);
      result.ordered.push_back(shape[axis]);
      extent *= shape[axis];
    }
  }
  result.map = IndexMap(static_cast<int>(shape.size()), static_cast<int>(order.size()));
  for (int i = 0; i < std::ssize(order); ++i) result.map.coefficient(order[i], i) = 1;
  return result;
}

IndexMap inverse_permutation(const IndexMap& map) {
  IndexMap inverse(map.variables(), map.axes());
  for (int axis = 0; axis < map.axes(); ++axis) {
    for (int i = 0; i < map.variables(); ++i) inverse.coefficient(i, axis) = map.coefficient(axis, i);
  }
  return inverse;
}

}  // namespace

bool wants_matrix_routine(DType dtype, std::int64_t rows, std::int64_t depth, std::int64_t columns) {
  if (!is_floating(dtype) || std::min(rows, columns) < 4 || depth <= 4) return false;
  const auto long_axes = std::ranges::count_if(
      std::array{rows, depth, columns}, [](std::int64_t extent) { return extent > longest_short_axis; });
  if (long_axes >= 2) return true;
  // Fused, the product of the short extents is unrolled.
  const auto short_part = [](std::int64_t extent) { return extent > longest_short_axis ? 1 : extent; };
  return short_part(rows) * short_part(columns) * short_part(depth) > (long_axes == 1 ? 100 : 512);
}

Strided strided(const Graph& graph, NodeId operand, bool stored) {
  const Shape& shape = graph[operand].type.shape;
  const auto* view = graph[operand].as<View>();
  if (view == nullptr || stored) return {operand, shape, 0, dense_strides(shape)};
  const NodeId source = graph[operand].inputs[0];
  const IndexMap position = view->map.flattened(graph[source].type.shape);
  return {source, shape, position.constant(0), {position.terms().begin() + 1, position.terms().end()}};
}

std::optional<BlasLayout> blas_layout(const Strided& operand) {
  const auto& [source, shape, offset, strides] = operand;
  const int row = static_cast<int>(shape.size()) - 2;
  BlasLayout layout;
  std::int64_t members = 1;
  for (int axis = row - 1; axis >= 0; members *= shape[axis--]) {
    if (members == 1 && shape[axis] > 1) layout.batch_stride = strides[axis];
    if (shape[axis] > 1 && (strides[axis] < 0 || strides[axis] != members * layout.batch_stride))
      return std::nullopt;
  }
  layout.row_major = strides[row + 1] == 1;
  const int minor = layout.row_major ? row + 1 : row;
  layout.leading = strides[layout.row_major ? row : row + 1];
  const bool fits = layout.leading >= shape[minor] && layout.leading <= std::numeric_limits<int>::max();
  return strides[minor] == 1 && fits ? std::optional(layout) : std::nullopt;
}

std::optional<MergedContraction> merge_batch(const Graph& graph, const Node& contract) {
  const Node& a = graph[contract.inputs[0]];
  const Node& b = graph[contract.inputs[1]];
  const Shape& shape = contract.type.shape;
  const int row = contract.type.rank() - 2;
  const int column = row + 1;
  if (std::min(shape[row], shape[column]) >= efficient_extent) return std::nullopt;

  std::vector<Axes> shared;
  Axes rows;
  Axes columns;
  for (int axis = 0; axis < row; ++axis) {
    if (shape[axis] == 1 || (varies_along(a, axis) && varies_along(b, axis))) {
      shared.push_back({axis});
    } else {
      (varies_along(b, axis) ? columns : rows).push_back(axis);
    }
  }
  if (rows.empty() && columns.empty()) return std::nullopt;
  rows.push_back(row);
  columns.push_back(column);
  const auto matrices = [&](const Shape& of, const Axes& first, const Axes& second) {
    std::vector<Axes> groups = shared;
    groups.insert(groups.end(), {first, second});
    return regroup(of, groups);
  };
  MergedContraction merged{matrices(a.type.shape, rows, {column}), matrices(b.type.shape, {row}, columns),
                           matrices(shape, rows, columns)};
  merged.result.map = inverse_permutation(merged.result.map);
  const Shape& product = merged.result.merged;
  if (!wants_matrix_routine(contract.type.dtype, product[product.size() - 2], a.type.shape.back(),
                            product.back())) {
    return std::nullopt;
  }
  return merged;
}

}  // namespace jacana::passes
