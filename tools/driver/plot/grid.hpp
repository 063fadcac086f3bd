#pragma once

#include "jacana/sparse.hpp"

/// A matrix as a picture, apart from how it is drawn.
namespace jacana::driver {

struct GridSize {
  std::int64_t height;
  std::int64_t width;
};

/// A matrix that is larger than the picture has a block of its entries in each cell.
struct Grid {
  Grid(const Shape& matrix, GridSize most);

  double at(std::int64_t row, std::int64_t column) const { return cells[(row * size.width) + column]; }
  /// The cell that holds this entry of the matrix.
  std::size_t cell_of(std::int64_t row, std::int64_t column) const;

  Shape matrix;
  GridSize size;
  std::vector<double> cells;  ///< From 0 to 1, or NaN where the matrix is not finite.
  std::string caption;
  std::string low;  ///< What 0 and 1 stand for. Empty in a pattern.
  std::string high;
};

/// A cell is the mean of its block.
Grid heat_grid(const Tensor& matrix, GridSize most);
/// A cell is 1 if its block has a nonzero, or a stored entry, and otherwise 0.
Grid pattern_grid(const Tensor& matrix, GridSize most);
Grid pattern_grid(const SparseMatrix& matrix, GridSize most);

}  // namespace jacana::driver
