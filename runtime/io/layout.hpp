#pragma once

#include "runtime/io/pattern.hpp"

namespace jacana::io {

/// Where a table starts, as positions among the rows.
struct Header {
  std::optional<std::size_t> row;
  std::vector<std::string> names;  ///< By column, with an empty one for R's row names.
  std::ptrdiff_t matches = 0;      ///< With the expected names.
  std::size_t first_data = 0;
  std::size_t line = 0;  ///< Of the names, or else of the first row of data.
};

/// Throws where the rows above the numbers can be read in several ways.
Header find_header(const Pattern& pattern);

/// The table within a text. Its cells point into that text.
struct Layout {
  char delimiter = ',';
  Header header;
  Rows storage;
  std::vector<const Row*> rows;  ///< Those of data.
};

/// Passes over titles, comments, units and notes, and throws where that could lose a row of numbers.
Layout find_layout(std::string_view text, std::optional<char> delimiter, const Request& request);

}  // namespace jacana::io
