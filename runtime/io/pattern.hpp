#pragma once

#include "runtime/io/rows.hpp"

namespace jacana::io {

/// What a row holds.
struct Census {
  std::size_t numbers = 0;
  std::size_t texts = 0;  ///< Neither numbers nor missing.

  explicit Census(const Row& row);
  Census() = default;
  void add(std::string_view cell);
};

/// As in "1.5 2" or "1;2", which the delimiter has failed to split.
bool holds_several_numbers(std::string_view cell);
/// The row starts with a '#' that is not part of a spreadsheet's error, such as "#DIV/0!".
bool is_hashed(const Row& row);
/// A name and one number, as a setting such as "Rate,5" has.
bool is_pair(const Row& row);
/// As "Gain: 5" or "a = 1".
bool is_setting(const Row& row);
/// As "-----" or "---,---".
bool is_rule(const Row& row);
/// It has a reading such as "<LOD".
bool is_censored(const Row& row);

/// The columns in which the usual row of a text has numbers. Header, data and notes are all known by what
/// they have in those columns.
class Pattern {
 public:
  explicit Pattern(std::span<const Row> sample);

  /// How much of the sample reads as numbers, to compare delimiters by.
  double score() const { return score_; }
  /// The position of the first usual row.
  std::size_t anchor() const { return anchor_; }
  /// Empty if the sample has no number.
  const std::vector<std::size_t>& columns() const { return columns_; }
  /// Up to the last of those columns.
  std::size_t reach() const { return columns_.back() + 1; }
  bool starts_with_label() const { return columns_.front() > 0; }

  /// What the row has in those columns.
  Census census(const Row& row) const;
  bool is_usual(const Row& row) const;
  /// In those columns it has numbers, perhaps with some missing.
  bool is_data(const Row& row) const;
  /// It starts with a label such as "#1", as the usual row starts with one too.
  bool has_numbered_label(const Row& row) const;

 private:
  std::vector<std::size_t> columns_;
  std::size_t anchor_ = 0;
  double score_ = 0;
  bool is_all_hashed_ = false;  ///< Then even "# 1" is a label.
};

}  // namespace jacana::io
