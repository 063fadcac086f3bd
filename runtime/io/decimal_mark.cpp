#include "runtime/io/decimal_mark.hpp"

#include "runtime/io/cell.hpp"

namespace jacana::io {
namespace {

/// How many numbers are written in each way.
struct Tally {
  std::size_t points = 0;
  std::size_t commas = 0;
  std::size_t either = 0;
  std::size_t whole = 0;

  /// Gives the mark if it can be read in both ways.
  std::optional<char> add(std::string_view cell) {
    const std::size_t mark = cell.find_first_of(".,");
    if (mark == std::string_view::npos) {
      whole += is_missing(cell) ? 0 : 1;
      return std::nullopt;
    }
    const bool with_point = parse_number(cell, '.').has_value();
    const bool with_comma = parse_number(cell, ',').has_value();
    if (with_point || with_comma) ++(with_point == with_comma ? either : with_point ? points : commas);
    return with_point && with_comma ? std::optional(cell[mark]) : std::nullopt;
  }
};

struct ColumnTally {
  Tally tally;
  std::optional<std::size_t> first_with_point;
  std::optional<std::size_t> first_with_comma;
};

std::vector<ColumnTally> tally_columns(const CellGrid& grid) {
  std::vector<ColumnTally> columns(grid.width);
  for (std::size_t row = 0; row < grid.rows(); ++row) {
    for (std::size_t i = 0; i < grid.width; ++i) {
      const std::optional<char> mark = columns[i].tally.add(grid.at(row, i));
      std::optional<std::size_t>& first =
          mark == '.' ? columns[i].first_with_point : columns[i].first_with_comma;
      if (mark && !first) first = row;
    }
  }
  return columns;
}

}  // namespace

DecimalMark find_decimal_mark(const CellGrid& grid, char delimiter) {
  const std::vector<ColumnTally> columns = tally_columns(grid);
  Tally all;
  for (const ColumnTally& column : columns) {
    all.points += column.tally.points;
    all.commas += column.tally.commas;
    all.either += column.tally.either;
  }
  DecimalMark found{.mark = all.commas > all.points ? ',' : '.'};
  const std::size_t witnesses = found.mark == ',' ? all.commas : all.points;
  // Semicolons come from places where a point groups digits, and commas from those where a comma does.
  const bool is_customary = delimiter == (found.mark == ',' ? ';' : ',');
  for (const auto& [own, with_point, with_comma] : columns) {
    std::optional<std::size_t>& doubtful = found.doubtful_rows.emplace_back();
    if (witnesses == 0) {
      doubtful = with_comma || delimiter != ';' ? with_comma : with_point;
    } else if (!is_customary && witnesses < all.either && own.points + own.commas + own.whole == 0) {
      // Three decimals throughout are common, and a few dates or lists elsewhere may only look like numbers.
      doubtful = found.mark == ',' ? with_point : with_comma;
    }
  }
  return found;
}

}  // namespace jacana::io
