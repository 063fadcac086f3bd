#pragma once

#include "jacana/axes.hpp"
#include "jacana/tensor.hpp"

/// In the order of these functions a NaN is greater than any number, and -0 equals 0.
namespace jacana {

struct SortOptions {
  int axis = -1;
  bool descending = false;
  bool stable = true;  ///< Equal elements keep their order, whatever this says.
};

/// `sort(x, /, axis=-1, *, descending=False, stable=True)`: In order along an axis, with NaN as the greatest.
Tensor sort(const Tensor& x, const SortOptions& options = {});
/// `argsort(x, /, axis=-1, *, descending=False, stable=True)`: The positions that sort x.
Tensor argsort(const Tensor& x, const SortOptions& options = {});

struct SearchSortedOptions {
  std::string side = "left";     ///< Or "right": where a value goes among those equal to it.
  std::optional<Tensor> sorter;  ///< The positions that put `sorted` in order, if it is not.
};

/// `searchsorted(x1, x2, /, side='left', *, sorter=None)`: Where x2 would go in the sorted vector x1.
Tensor searchsorted(const Tensor& sorted, const Tensor& values, const SearchSortedOptions& options = {});

struct IsinOptions {
  bool invert = false;
};
/// `isin(x1, x2, /, *, invert=False)`: True where an element of x1 equals some element of x2. NaN never does.
Tensor isin(const Tensor& x, const Tensor& members, const IsinOptions& options = {});

// The shapes of the following depend on values. So they evaluate `x` at once, and it cannot be traced.

Tensors nonzero(const Tensor& x);  ///< `nonzero(x, /)`: For each axis, the positions of what is not zero.

struct Unique {
  Tensor values;
  Tensor indices;          ///< Where each first occurs in the flattened `x`.
  Tensor inverse_indices;  ///< For each element of `x`, its position in `values`.
  Tensor counts;
};
/// `unique_all(x, /) -> UniqueAllResult(values, indices, inverse_indices, counts)`: The distinct values in
/// order, their first positions, the inverse and the counts. Every NaN is distinct.
Unique unique_all(const Tensor& x);
Tensor unique_values(const Tensor& x);  ///< `unique_values(x, /)`: The distinct values, in order.

}  // namespace jacana
