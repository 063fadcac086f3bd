#pragma once

#include <utility>

#include "jacana/axes.hpp"
#include "jacana/tensor.hpp"

/// Rearrangements. Most move no data: they change the index that their consumer reads.
namespace jacana {

/// One extent may be -1, to be worked out from the others.
Tensor reshape(const Tensor& x, const Shape& shape);
Tensor permute_dims(const Tensor& x, const std::vector<int>& axes);
/// Reverses the order of all axes.
Tensor transpose(const Tensor& x);
/// Swaps the last two axes.
Tensor matrix_transpose(const Tensor& x);
Tensor moveaxis(const Tensor& x, const Axes& source, const Axes& destination);
Tensor expand_dims(const Tensor& x, const AxisOption& options = {});
/// By default, every axis of extent 1.
Tensor squeeze(const Tensor& x, const AxesOption& options = {});
Tensor flip(const Tensor& x, const AxesOption& options = {});

Shape broadcast_shapes(const Shape& a, const Shape& b);
Tensor broadcast_to(const Tensor& x, const Shape& shape);
Tensors broadcast_arrays(const Tensors& arrays);

struct ConcatOptions {
  std::optional<int> axis = 0;  ///< With none, the arrays are flattened first.
};
Tensor concat(const Tensors& arrays, const ConcatOptions& options = {});
Tensor stack(const Tensors& arrays, const AxisOption& options = {});
Tensors unstack(const Tensor& x, const AxisOption& options = {});

/// One shift for each axis, or one for all. With no axis, rolls the flattened tensor.
Tensor roll(const Tensor& x, const std::vector<std::int64_t>& shift, const AxesOption& options = {});
Tensor tile(const Tensor& x, const std::vector<std::int64_t>& repetitions);

/// Each slice along an axis, or each element if there is none, as often as `repeats` says: one count for all,
/// or one for each. The result's shape depends on the counts, so they cannot be traced.
Tensor repeat(const Tensor& x, const Tensor& repeats, const OptionalAxis& options = {});

struct PadOptions {
  std::string mode = "constant";  ///< Or "edge", "reflect", "symmetric" or "wrap", as in NumPy.
  Tensor constant_values = 0;
};
/// `pad_width` has (before, after) for each axis, or one such pair for all.
Tensor pad(const Tensor& x, const std::vector<std::pair<std::int64_t, std::int64_t>>& pad_width,
           const PadOptions& options = {});

}  // namespace jacana
