#pragma once

#include <optional>

#include "runtime/io/cell_grid.hpp"

namespace jacana::io {

/// A row at either end of the table that sums up or averages the others.
std::optional<std::size_t> find_summary_row(const CellGrid& grid, char decimal);

}  // namespace jacana::io
