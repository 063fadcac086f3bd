#pragma once

#include <optional>

#include "runtime/io/cell_grid.hpp"

namespace jacana::io {

struct DecimalMark {
  char mark = '.';
  /// For each column, a row whose mark might be read wrongly, as in "1.250".
  std::vector<std::optional<std::size_t>> doubtful_rows;
};

/// Goes by the cells that can be read in only one way.
DecimalMark find_decimal_mark(const CellGrid& grid, char delimiter);

}  // namespace jacana::io
