#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace jacana::sparse {

/// The places of a matrix that may hold something other than zero, in CSR form with ascending columns.
struct Pattern {
  std::int32_t columns = 0;
  std::vector<std::int32_t> indptr = {0};
  std::vector<std::int32_t> indices;

  std::int32_t rows() const { return static_cast<std::int32_t>(indptr.size() - 1); }
  std::int32_t length(std::int32_t row) const { return indptr[row + 1] - indptr[row]; }
  std::span<const std::int32_t> operator[](std::int32_t row) const {
    return std::span(indices).subspan(indptr[row], length(row));
  }
};

Pattern transposed(const Pattern& pattern);

}  // namespace jacana::sparse
