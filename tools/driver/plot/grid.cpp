#include "tools/driver/plot/grid.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "jacana/creation.hpp"
#include "jacana/elementwise.hpp"

namespace jacana::driver {
namespace {

template <class T, class Visit>
void for_each_entry(const Tensor& matrix, const Grid& grid, const Visit& visit) {
  const Tensor cast = astype(matrix, dtype_of<T>());
  const T* next = static_cast<const T*>(cast.data());
  for (std::int64_t row = 0; row < grid.matrix[0]; ++row) {
    for (std::int64_t column = 0; column < grid.matrix[1]; ++column)
      visit(grid.cell_of(row, column), *next++);
  }
}

}  // namespace

Grid::Grid(const Shape& matrix, GridSize most)
    : matrix(matrix),
      size{std::min(matrix[0], most.height), std::min(matrix[1], most.width)},
      cells(size.height * size.width),
      caption(fmt::format("{} x {}", matrix[0], matrix[1])) {}

std::size_t Grid::cell_of(std::int64_t row, std::int64_t column) const {
  return (row * size.height / matrix[0] * size.width) + (column * size.width / matrix[1]);
}

Grid heat_grid(const Tensor& matrix, GridSize most) {
  Grid grid(matrix.shape(), most);
  std::vector<double> counts(grid.cells.size());
  for_each_entry<double>(matrix, grid, [&](std::size_t cell, double value) {
    const double count = ++counts[cell];
    grid.cells[cell] += (value / count) - (grid.cells[cell] / count);
  });
  double low = std::numeric_limits<double>::quiet_NaN();
  double high = low;
  for (double& cell : grid.cells) {
    if (std::isinf(cell)) cell = std::numeric_limits<double>::quiet_NaN();
    low = std::fmin(low, cell);
    high = std::fmax(high, cell);
  }
  const double half_span = (high / 2) - (low / 2);
  for (double& cell : grid.cells) cell = ((cell / 2) - (low / 2)) / (half_span > 0 ? half_span : 1);
  grid.low = fmt::format("{:.4g}", low);
  grid.high = fmt::format("{:.4g}", high);
  if (std::ssize(grid.cells) < matrix.size()) grid.caption += ", means of blocks";
  return grid;
}

Grid pattern_grid(const Tensor& matrix, GridSize most) {
  Grid grid(matrix.shape(), most);
  std::int64_t count = 0;
  for_each_entry<bool>(matrix != 0, grid, [&](std::size_t cell, bool nonzero) {
    if (nonzero) grid.cells[cell] = 1;
    count += nonzero ? 1 : 0;
  });
  grid.caption += fmt::format(", {} nonzero", count);
  return grid;
}

Grid pattern_grid(const SparseMatrix& matrix, GridSize most) {
  Grid grid(matrix.shape(), most);
  const auto starts = matrix.indptr().to_vector<std::int32_t>();
  const auto columns = matrix.indices().to_vector<std::int32_t>();
  for (std::int64_t row = 0; row < grid.matrix[0]; ++row) {
    for (std::int32_t k = starts[row]; k < starts[row + 1]; ++k)
      grid.cells[grid.cell_of(row, columns[k])] = 1;
  }
  grid.caption += fmt::format(", {} stored", columns.size());
  return grid;
}

}  // namespace jacana::driver
