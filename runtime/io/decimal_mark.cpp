#include "runtime/io/decimal_mark.hpp"

#include "runtime/io/cell.hpp"

namespace jacana::io {

DecimalMark find_decimal_mark(const Layout& layout, bool is_workbook) {
  struct Evidence {
    bool has_clear_cell = false;
    const Row* either_with_point = nullptr;
    const Row* either_with_comma = nullptr;
  };
  std::vector<Evidence> columns(layout.header.names.size());
  std::size_t points = 0;
  std::size_t commas = 0;
  std::size_t either = 0;
  for (const Row* row : layout.rows) {
    for (std::size_t i = 0; i < std::min(columns.size(), row->cells.size()); ++i) {
      const std::string_view cell = row->cells[i];
      const std::size_t mark = cell.find_first_of(".,");
      const bool with_point = mark != std::string_view::npos && parse_number(cell, '.');
      const bool with_comma = mark != std::string_view::npos && parse_number(cell, ',');
      if (with_point || with_comma) ++(with_point == with_comma ? either : with_point ? points : commas);
      if (with_point && with_comma) {
        const Row*& first = cell[mark] == '.' ? columns[i].either_with_point : columns[i].either_with_comma;
        if (!first) first = row;
      } else {
        columns[i].has_clear_cell = columns[i].has_clear_cell || !is_missing(cell);
      }
    }
  }
  DecimalMark found{.mark = commas > points && !is_workbook ? ',' : '.'};
  const std::size_t witnesses = is_workbook ? 0 : std::max(commas, points);
  // Semicolons come from places where a point groups digits, and commas from those where a comma does.
  const bool is_customary = layout.delimiter == (found.mark == ',' ? ';' : ',');
  for (const auto& [has_clear_cell, with_point, with_comma] : columns) {
    const Row*& doubtful = found.doubtful_rows.emplace_back();
    if (witnesses == 0) {
      doubtful = with_comma || layout.delimiter != ';' ? with_comma : with_point;
    } else if (!is_customary && witnesses < either && !has_clear_cell) {
      // Three decimals throughout are common, and a few dates or lists elsewhere may only look like numbers.
      doubtful = found.mark == ',' ? with_point : with_comma;
    }
  }
  return found;
}

}  // namespace jacana::io
