#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace jacana::io {

/// A line that is not empty, or several if a quoted cell spans them.
struct Row {
  std::size_t line = 0;
  std::string_view text;                    ///< As it is written, without its indent.
  std::span<const std::string_view> cells;  ///< Trimmed, and without their outer quotes.
  bool after_gap = false;                   ///< An empty line comes before it.
  std::size_t indent = 0;                   ///< The blanks before the text.

  /// Empty beyond the last cell.
  std::string_view operator[](std::size_t column) const { return column < cells.size() ? cells[column] : ""; }
  /// Up to the last cell that is not empty.
  std::size_t width() const;
};

/// A text cut into rows and cells, which point into it.
class Rows {
 public:
  /// A space for `delimiter` stands for any run of spaces and tabs. Stops after `most` rows.
  Rows(std::string_view text, char delimiter, std::size_t first_line = 1, std::size_t most = SIZE_MAX);
  Rows(Rows&&) = default;
  Rows& operator=(Rows&&) = default;
  ~Rows() = default;

  std::span<const Row> all() const { return rows_; }

 private:
  std::vector<std::string_view> cells_;
  std::vector<Row> rows_;
};

/// Replaces each doubled quote by a single one.
std::string unescaped(std::string_view cell);
/// The start of a text, for a message.
std::string excerpt(std::string_view text);

}  // namespace jacana::io
