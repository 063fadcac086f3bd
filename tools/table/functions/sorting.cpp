#include "jacana/sorting.hpp"

#include "tools/table/entry.hpp"

namespace jacana::tools {
namespace {

Tensors unique_counts(const Tensor& x) {
  const Unique found = unique_all(x);
  return {found.values, found.counts};
}

Tensors unique_inverse(const Tensor& x) {
  const Unique found = unique_all(x);
  return {found.values, found.inverse_indices};
}

}  // namespace

Entries sorting_functions() {
  return {
      {"unique_counts(x, /) -> UniqueCountsResult(values, counts)", unique_counts,
       "The distinct values, and how often each occurs."},
      {"unique_inverse(x, /) -> UniqueInverseResult(values, inverse_indices)", unique_inverse,
       "The distinct values, and which of them each element is."},
  };
}

}  // namespace jacana::tools
