#include "runtime/sparsity/pattern.hpp"

#include <numeric>

namespace jacana::sparse {

Pattern transposed(const Pattern& pattern) {
  Pattern result{pattern.rows(), std::vector<std::int32_t>(std::size_t{1} + pattern.columns),
                 std::vector<std::int32_t>(pattern.indices.size())};
  for (const std::int32_t column : pattern.indices) ++result.indptr[column + 1];
  std::partial_sum(result.indptr.begin(), result.indptr.end(), result.indptr.begin());
  std::vector<std::int32_t> next = result.indptr;
  for (std::int32_t row = 0; row < pattern.rows(); ++row) {
    for (const std::int32_t column : pattern[row]) result.indices[next[column]++] = row;
  }
  return result;
}

}  // namespace jacana::sparse
