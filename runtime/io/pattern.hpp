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

/// How many cells hold numbers, and how many hold text.
struct CellCounts {
  std::size_t numbers = 0;
  std::size_t texts = 0;  ///< Neither numbers nor missing.
};

/// With a `signature`, only of the columns in which that has numbers.
CellCounts count_cells(const Row& row, std::string_view signature = {});
/// One letter for each cell up to the last number: 'n' for a number, 't' for text in the first cell, and
/// otherwise a space. So "A1,3,x,4" has the signature "tn n".
std::string signature_of(const Row& row);

/// The row starts with a '#' that is not part of a spreadsheet's error, such as "#DIV/0!".
bool starts_with_hash(const Row& row);
/// A name and one number, as "Rate,5".
bool is_pair(const Row& row);
/// As "Gain: 5" or "a = 1".
bool is_setting(const Row& row);
/// As "-----" or "---,---".
bool is_separator_line(const Row& row);
/// It has a reading such as "<LOD" or "#DIV/0!", or numbers that the delimiter has failed to split.
bool has_bad_reading(const Row& row);

/// A guess at the table: the first rows of a text, split at one delimiter, and the signature that most of
/// them have. Headers, data and notes are told apart by their readings, which are their cells in the columns
/// where that signature has numbers.
struct Pattern {
  static constexpr std::size_t most_rows = 1000;

  Pattern(std::string_view text, char delimiter, const Request& request);

  const Row& typical_row() const { return rows[first_typical]; }
  bool is_labelled() const { return signature[0] != 'n'; }
  CellCounts readings(const Row& row) const { return count_cells(row, signature); }
  bool is_data(const Row& row) const { return readings(row).numbers > 0 && readings(row).texts == 0; }
  /// It may well be a setting or a sentence, whatever its signature.
  bool is_wordy(const Row& row) const;
  /// Where rows start with labels, "#1" is one too.
  bool is_comment(const Row& row) const;

  const Request* request;
  char delimiter;
  Rows storage;
  std::span<const Row> rows;
  std::string signature;          ///< Empty if there is no number.
  std::size_t first_typical = 0;  ///< The first row of that signature.
  std::size_t width = 0;          ///< Of the widest row of data.
  double score = 0;               ///< How many digits parse as numbers, to compare delimiters by.
};

}  // namespace jacana::io
