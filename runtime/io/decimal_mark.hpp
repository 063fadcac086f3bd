#pragma once

#include "runtime/io/layout.hpp"

namespace jacana::io {

struct DecimalMark {
  char mark = '.';
  /// For each column, a row whose mark might be read wrongly, as in "1.250", or null.
  std::vector<const Row*> doubtful_rows;
};

/// Goes by the cells that can be read in only one way. A workbook's own numbers have points, and say nothing
/// of those that were typed as text.
DecimalMark find_decimal_mark(const Layout& layout, bool is_workbook);

}  // namespace jacana::io
