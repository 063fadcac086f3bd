#pragma once

#include <optional>

#include "jacana/tensor.hpp"

namespace jacana {

/// What is not set is found from the file.
struct CsvOptions {
  std::optional<std::string> delimiter;  ///< One character.
  std::optional<std::string> decimal;    ///< "." or ",".
  std::optional<std::string> encoding;   ///< By default what a byte-order mark names, or else UTF-8.
  std::optional<bool> header;        ///< Whether a line names the columns. If none does, they are c1, c2...
  std::optional<std::int64_t> skip;  ///< The lines before the table. The first table after them is read.
  std::optional<std::string> sheet;  ///< Of a workbook.
};

/// A table in a text file or an ".xlsx" workbook, as instruments, spreadsheets and people save it.
/// Every `ValueError` about its contents names a line.
class CsvTable {
 public:
  /// Throws if the file can be read in several ways. Where several lines could be the header, the one that
  /// has most of the `expected` names is.
  explicit CsvTable(const std::string& path, const CsvOptions& options = {},
                    const std::vector<std::string>& expected = {});

  /// Bytes that could not be decoded show as U+FFFD.
  const std::vector<std::string>& names() const;
  /// Without the columns that hold text alone, and those that have no name.
  std::vector<std::string> numeric_names() const;
  /// The line of the file at which each row starts.
  const std::vector<std::size_t>& lines() const;
  /// The column that `name` stands for: the one of that name, or else one that differs by a unit, as "t (s)"
  /// does, or by case, accents, spaces and underscores. Throws if that could be several.
  std::optional<std::string> find(const std::string& name) const;
  /// Says, for the message about a name that was not found, what the columns are and what may be wrong.
  std::string describe_names() const;
  /// What `find` finds, as float64 with NaN for an empty cell. Throws for any other cell that is no number.
  Tensor column(const std::string& name) const;
  /// The same column's cells as they are written.
  std::vector<std::string> labels(const std::string& name) const;
  /// The table of the rows at these positions. What the other rows hold no longer matters.
  CsvTable take(const std::vector<std::size_t>& rows) const;

 private:
  class Cells;
  CsvTable() = default;

  std::shared_ptr<const Cells> cells_;
  std::vector<std::size_t> rows_;
  std::vector<std::size_t> lines_;
};

struct Column {
  std::string name;
  Tensor values;
};

/// The columns with these names, or by default all that hold numbers.
std::vector<Column> load_csv(const std::string& path,
                             const std::optional<std::vector<std::string>>& columns = {},
                             const CsvOptions& options = {});

}  // namespace jacana
