#pragma once

#include <optional>

#include "jacana/tensor.hpp"

namespace jacana {

struct CsvOptions {
  std::optional<std::string> delimiter;  ///< One character; by default found from the file.
  std::optional<std::string> decimal;    ///< "." or ","; by default found from the file.
};

/// A table with a header line, as spreadsheets and people save it. Every `ValueError` names a line.
class CsvTable {
 public:
  /// Throws if the rows do not fit the header, or if the decimal mark cannot be told.
  explicit CsvTable(const std::string& path, const CsvOptions& options = {});

  const std::vector<std::string>& names() const;
  /// Without the columns that hold text alone, and those that have no name.
  std::vector<std::string> numeric_names() const;
  /// The line of the file at which each row starts.
  const std::vector<std::size_t>& lines() const;
  /// The column that `name` stands for: the one of that name, or else one that differs by a unit, as "t (s)"
  /// does, or by case, accents, spaces and underscores. Throws if that could be several.
  std::optional<std::string> find(const std::string& name) const;
  /// What `find` finds, as float64 with NaN for an empty cell. Throws for any other cell that is no number.
  Tensor column(const std::string& name) const;

 private:
  class Cells;
  std::shared_ptr<const Cells> cells_;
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
