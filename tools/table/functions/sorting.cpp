#include "jacana/sorting.hpp"

#include "tools/table/entry.hpp"

namespace jacana::tools {
namespace {

Value nonzero_tuple(const Tensor& x) {
  const Tensors positions = nonzero(x);
  return tuple_of(Values(positions.begin(), positions.end()));
}

Value unique_all_record(const Tensor& x) {
  const Unique found = unique_all(x);
  return record_of("UniqueAllResult", {{"values", found.values},
                                       {"indices", found.indices},
                                       {"inverse_indices", found.inverse_indices},
                                       {"counts", found.counts}});
}

Value unique_counts_record(const Tensor& x) {
  const Unique found = unique_all(x);
  return record_of("UniqueCountsResult", {{"values", found.values}, {"counts", found.counts}});
}

Value unique_inverse_record(const Tensor& x) {
  const Unique found = unique_all(x);
  return record_of("UniqueInverseResult",
                   {{"values", found.values}, {"inverse_indices", found.inverse_indices}});
}

}  // namespace

Entries sorting_functions() {
  return {
      {"sort(x, /, axis=-1, *, descending=False, stable=True)", sort,
       "In order along an axis, with NaN as the greatest."},
      {"argsort(x, /, axis=-1, *, descending=False, stable=True)", argsort, "The positions that sort x."},
      {"searchsorted(x1, x2, /, side='left', *, sorter=None)", searchsorted,
       "Where x2 would go in the sorted vector x1."},
      {"nonzero(x, /)", nonzero_tuple, "For each axis, the positions of what is not zero."},
      {"unique_all(x, /)", unique_all_record,
       "The distinct values, their first positions, the inverse and the counts."},
      {"unique_counts(x, /)", unique_counts_record, "The distinct values, and how often each occurs."},
      {"unique_inverse(x, /)", unique_inverse_record,
       "The distinct values, and which of them each element is."},
      {"unique_values(x, /)", unique_values, "The distinct values, in order."},
  };
}

}  // namespace jacana::tools
