#pragma once

#include "runtime/io/header.hpp"

namespace jacana::io {

/// The table within a text. Its cells point into that text.
struct Layout {
  char delimiter = ',';
  Header header;
  std::unique_ptr<const Rows> storage;
  std::vector<const Row*> rows;  ///< Those of data.
};

/// Passes over titles, comments, units and notes, and throws where that could lose a row of numbers.
Layout find_layout(std::string_view text, std::optional<char> delimiter, const Request& request);

}  // namespace jacana::io
