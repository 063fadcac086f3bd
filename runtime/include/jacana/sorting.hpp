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

Tensor sort(const Tensor& x, const SortOptions& options = {});
Tensor argsort(const Tensor& x, const SortOptions& options = {});

struct SearchSortedOptions {
  std::string side = "left";     ///< Or "right": where a value goes among those equal to it.
  std::optional<Tensor> sorter;  ///< The positions that put `sorted` in order, if it is not.
};

/// Where each of `values` would be inserted in the vector `sorted` to keep it in order.
Tensor searchsorted(const Tensor& sorted, const Tensor& values, const SearchSortedOptions& options = {});

// The shapes of the following depend on values. So they evaluate `x` at once, and it cannot be traced.

/// For each axis, the positions of the elements that are not zero.
Tensors nonzero(const Tensor& x);

/// The distinct elements, in order. Every NaN is distinct.
struct Unique {
  Tensor values;
  Tensor indices;          ///< Where each first occurs in the flattened `x`.
  Tensor inverse_indices;  ///< For each element of `x`, its position in `values`.
  Tensor counts;
};
Unique unique_all(const Tensor& x);
Tensor unique_values(const Tensor& x);

}  // namespace jacana
