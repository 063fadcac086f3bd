#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

namespace jacana::io {

/// The cells under a header, row by row.
struct CellGrid {
  std::size_t width = 1;
  std::vector<std::string_view> cells;

  std::size_t rows() const { return cells.size() / width; }
  std::string_view at(std::size_t row, std::size_t column) const { return cells[(row * width) + column]; }
};

}  // namespace jacana::io
