#pragma once

#include "runtime/sparsity/pattern.hpp"

namespace jacana::sparse {

/// Columns, or rows, of one colour are seeded together in one pass.
struct Coloring {
  std::vector<std::int32_t> colors;  ///< -1 for one that no pass seeds.
  std::int32_t count = 0;
};

/// Which modes can run. At least one can.
struct Directions {
  bool forward = true;
  bool reverse = true;
};

/// How to read every entry of a pattern from a few products with the matrix.
struct Compression {
  Coloring columns;  ///< A forward pass for each colour, which gives a number for each row.
  Coloring rows;     ///< A reverse pass for each colour, which gives a number for each column.
  /// For each entry, its place among all those numbers, pass after pass.
  std::vector<std::int64_t> places;
};

/// Colours the columns or the rows, or takes the densest lines one way and the rest the other: whichever
/// needs the fewest passes.
Compression compress(const Pattern& pattern, Directions directions);

}  // namespace jacana::sparse
