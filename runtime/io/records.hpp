#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

/// The layout of a delimited text: its records, its delimiter and its header.
namespace jacana::io {

struct Record {
  std::size_t line = 0;
  std::vector<std::string_view> cells;  ///< Trimmed, and without their outer quotes.
  bool comment = false;                 ///< The line starts with '#', which is left out.
  bool after_gap = false;               ///< An empty row comes before it.
  bool unclosed = false;                ///< A quote opens and is not properly closed.

  /// Up to the last cell that is not empty.
  std::size_t width() const;
  bool has_number() const;
};

class RecordReader {
 public:
  /// A space for `delimiter` stands for any run of spaces and tabs.
  RecordReader(std::string_view text, char delimiter) : text_(text), delimiter_(delimiter) {}

  /// The next record that is not empty. False at the end.
  bool next(Record& record);

 private:
  void read_line(Record& record);
  std::string_view read_cell(Record& record);
  void skip_blanks();

  std::string_view text_;
  char delimiter_;
  std::size_t line_ = 1;
};

struct Layout {
  char delimiter = ',';
  Record header;
};

/// Passes over titles, comments and notes. Empty if no line of names stands above the numbers.
std::optional<Layout> find_layout(std::string_view text, std::optional<char> delimiter);

/// A common symbol, or a quotient of them such as "m/s".
bool is_unit(std::string_view cell);
/// A row such as "[s],[m]" or "---,---" under the header.
bool is_units(const Record& record);
/// A row such as "ms,V". These could be names too, so only a header straight above makes them units.
bool is_bare_units(const Record& record, const Record& header);

}  // namespace jacana::io
