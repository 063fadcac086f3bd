#pragma once

#include <optional>

#include "jacana/tensor.hpp"

namespace jacana {

struct CsvOptions {
  std::optional<std::vector<std::string>> columns;  ///< By default, all that hold numbers.
  std::optional<std::string> delimiter;             ///< One character; by default found from the file.
  std::optional<std::string> decimal;               ///< "." or ","; by default found from the file.
};

struct Column {
  std::string name;
  Tensor values;  ///< float64, with NaN for an empty cell.
};

/// Reads a table with a header line, as spreadsheets and people save it. A cell that is no number, in a
/// column that is wanted, throws `ValueError` with its line; so does a number that can be read in two ways.
std::vector<Column> load_csv(const std::string& path, const CsvOptions& options = {});

}  // namespace jacana
