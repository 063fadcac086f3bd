#include "runtime/io/summary_rows.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/io/cell.hpp"

namespace jacana::io {
namespace {

/// Counts, deviations and extremes may follow the first row of statistics.
constexpr std::size_t most_statistics = 8;

bool is_summary_word(std::string_view cell) {
  constexpr std::array words = {"total", "totals", "grand total", "sum", "mean", "average"};
  if (cell.ends_with(':')) cell.remove_suffix(1);
  return std::ranges::any_of(words, [&](const char* word) { return equal_ignoring_case(cell, word); });
}

/// Looser, so the numbers must bear it out.
bool mentions_summary(std::string_view cell) {
  constexpr std::array words = {"total",      "totals",     "totale",  "totaal", "subtotal", "sum", "summe",
                                "somme",      "suma",       "gesamt",  "mean",   "average",  "avg", "mittel",
                                "mittelwert", "gemiddelde", "moyenne", "media",  "promedio"};
  constexpr std::string_view gaps = " .:(";
  const std::string_view first = cell.substr(0, cell.find_first_of(gaps));
  const std::string_view last = cell.substr(cell.find_last_of(gaps) + 1);
  return std::ranges::any_of(words, [&](const char* word) {
    return equal_ignoring_case(first, word) || equal_ignoring_case(last, word);
  });
}

/// Of the numbers in a column.
struct Sum {
  double total = 0;
  double largest = 0;
  double count = 0;
  double nonzero = 0;

  void add(std::optional<double> value) {
    if (!value) return;
    total += *value;
    largest = std::max(largest, std::abs(*value));
    count += 1;
    nonzero += *value != 0 ? 1 : 0;
  }

  /// Among few or small numbers, one is often the sum of the others by chance.
  bool has_total(double value) const {
    return nonzero >= 4 && std::abs(value) > 2 * largest && std::abs(value - total) <= 1e-4 * std::abs(total);
  }

  /// As rounded for show.
  bool is_near(double value) const {
    const auto near = [&](double exact) { return std::abs(value - exact) <= 5e-3 * std::abs(exact); };
    return nonzero >= 2 && (near(total) || near(total / count));
  }
};

class ColumnSums {
 public:
  ColumnSums(const CellGrid& grid, char decimal) : grid_(grid), decimal_(decimal), sums_(grid.width) {}

  void add(std::size_t row) {
    for (std::size_t i = 0; i < grid_.width; ++i) sums_[i].add(parse_number(grid_.at(row, i), decimal_));
  }

  /// Two exact totals tell in any language. With a label, most of the numbers need only be near.
  bool is_summed_up_by(std::size_t row) const {
    std::size_t numbers = 0;
    std::size_t totals = 0;
    std::size_t near = 0;
    bool labelled = false;
    for (std::size_t i = 0; i < grid_.width; ++i) {
      const std::optional<double> value = parse_number(grid_.at(row, i), decimal_);
      numbers += value ? 1 : 0;
      totals += value && sums_[i].has_total(*value) ? 1 : 0;
      near += value && sums_[i].is_near(*value) ? 1 : 0;
      labelled = labelled || (!value && mentions_summary(grid_.at(row, i)) && is_singled_out(row, i));
    }
    return (totals >= 2 && 2 * totals > numbers) || (labelled && 2 * near > numbers);
  }

 private:
  /// A word that other rows have too, such as the rating "average", is a category.
  bool is_singled_out(std::size_t row, std::size_t column) const {
    for (std::size_t other = 0; other < grid_.rows(); ++other) {
      if (other != row && mentions_summary(grid_.at(other, column)) && (other < row || row == 0))
        return false;
    }
    return true;
  }

  const CellGrid& grid_;
  char decimal_;
  std::vector<Sum> sums_;
};

}  // namespace

std::optional<std::size_t> find_summary_row(const CellGrid& grid, char decimal) {
  const std::size_t rows = grid.rows();
  if (rows == 0) return std::nullopt;
  ColumnSums above(grid, decimal);
  for (std::size_t row = 0; row < rows; ++row) {
    if (row + most_statistics >= rows && above.is_summed_up_by(row)) return row;
    above.add(row);
  }
  if (is_summary_word(grid.at(rows - 1, 0))) return rows - 1;
  if (std::none_of(grid.cells.data(), grid.cells.data() + grid.width, mentions_summary)) return std::nullopt;
  ColumnSums below(grid, decimal);
  for (std::size_t row = 1; row < rows; ++row) below.add(row);
  return below.is_summed_up_by(0) ? std::optional<std::size_t>(0) : std::nullopt;
}

}  // namespace jacana::io
