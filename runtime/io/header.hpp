#pragma once

#include "jacana/csv.hpp"
#include "runtime/io/pattern.hpp"

namespace jacana::io {

/// What the caller has said about a file.
struct Request {
  std::string path;
  CsvOptions options;
  std::vector<std::string> expected;  ///< Names that will be asked for.
  bool is_workbook = false;
};

/// Where a table starts, as positions among the rows.
struct Header {
  std::optional<std::size_t> row;
  std::vector<std::string> names;  ///< By column, with an empty one for R's row names.
  std::size_t first_data = 0;
  std::size_t line = 0;  ///< Of the names, or else of the first row of data.
  bool fits = false;     ///< No row has more cells than there are names.
};

/// Throws where the rows above the numbers can be read in several ways.
Header find_header(std::span<const Row> sample, const Pattern& pattern, char delimiter,
                   const Request& request);

}  // namespace jacana::io
