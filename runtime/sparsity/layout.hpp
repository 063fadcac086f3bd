#pragma once

#include "jacana/sparse.hpp"

namespace jacana {

/// All of a sparse matrix but its numbers.
struct detail::SparseLayout {
  Shape shape;
  Tensor indptr;
  Tensor indices;
  Tensor rows;  ///< The row of each entry.
};

}  // namespace jacana
