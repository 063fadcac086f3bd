#pragma once

#include <fmt/core.h>

#include "jacana/csv.hpp"
#include "runtime/io/rows.hpp"

namespace jacana::io {

/// What the caller has said about a file.
struct Request {
  std::string path;
  CsvOptions options;
  std::vector<std::string> expected;  ///< Names that will be asked for.
  bool is_workbook = false;

  template <class... Args>
  [[noreturn]] void refuse(std::size_t line, fmt::format_string<Args&...> why, Args... args) const {
    throw ValueError(fmt::format("'{}', line {}: {}.", path, line, fmt::format(why, args...)));
  }
  /// Quotes the row first.
  template <class... Args>
  [[noreturn]] void refuse(const Row& row, fmt::format_string<Args&...> why, Args... args) const {
    refuse(row.line, "'{}' {}", excerpt(row.text), fmt::format(why, args...));
  }
};

/// What some cells hold.
struct Census {
  std::size_t numbers = 0;
  std::size_t texts = 0;  ///< Neither numbers nor missing.
};

/// With a `shape`, only of the columns in which that has numbers.
Census census(const Row& row, std::string_view shape = {});
/// An 'n' for each number, up to the last, and a 't' for a text in the first cell.
std::string shape_of(const Row& row);

/// The row starts with a '#' that is not part of a spreadsheet's error, such as "#DIV/0!".
bool is_hashed(const Row& row);
/// A name and one number, as "Rate,5".
bool is_pair(const Row& row);
/// As "Gain: 5" or "a = 1".
bool is_setting(const Row& row);
/// As "-----" or "---,---".
bool is_rule(const Row& row);
/// It has a reading such as "<LOD" or "#DIV/0!", or numbers that the delimiter has failed to split.
bool has_bad_reading(const Row& row);

/// The start of a text as one delimiter splits it, and the shape that most of its rows have. Names, data and
/// notes are all known by what they hold in the columns where that shape has numbers.
struct Pattern {
  static constexpr std::size_t most_rows = 1000;

  Pattern(std::string_view text, char delimiter, const Request& request);

  const Row& usual() const { return rows[anchor]; }
  bool is_labelled() const { return shape[0] != 'n'; }
  Census readings(const Row& row) const { return census(row, shape); }
  bool is_data(const Row& row) const { return readings(row).numbers > 0 && readings(row).texts == 0; }
  /// It may well be a setting or a sentence, whatever its shape.
  bool is_wordy(const Row& row) const;
  /// Where rows start with labels, "#1" is one too.
  bool is_comment(const Row& row) const;

  const Request* request;
  char delimiter;
  Rows storage;
  std::span<const Row> rows;
  std::string shape;       ///< Empty if there is no number.
  std::size_t anchor = 0;  ///< The first row of that shape.
  std::size_t width = 0;   ///< Of the widest row of data.
  double score = 0;        ///< How much reads as numbers, to compare delimiters by.
};

}  // namespace jacana::io
