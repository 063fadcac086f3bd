#pragma once

#include <utility>

#include "jacana/axes.hpp"
#include "jacana/tensor.hpp"

/// Rearrangements. Most move no data: they change the index that their consumer reads.
namespace jacana {

/// One extent may be -1, to be worked out from the others.
Tensor reshape(const Tensor& x, const Shape& shape);
/// `permute_dims(x, /, axes)`: Reorders the axes.
Tensor permute_dims(const Tensor& x, const std::vector<int>& axes);
Tensor transpose(const Tensor& x);         ///< Reverses the order of the axes.
Tensor matrix_transpose(const Tensor& x);  ///< `matrix_transpose(x, /)`: Swaps the last two axes.
/// `moveaxis(x, source, destination, /)`: Moves axes, keeping the order of the others.
Tensor moveaxis(const Tensor& x, const Axes& source, const Axes& destination);
/// `expand_dims(x, /, axis=0)`: Inserts axes of extent 1, at one or several positions of the result.
Tensor insert_axes(const Tensor& x, const std::vector<int>& axes);
Tensor expand_dims(const Tensor& x, const AxisOption& options = {});
/// `squeeze(x, /, axis=None)`: Removes axes of extent 1, by default all.
Tensor squeeze(const Tensor& x, const AxesOption& options = {});
/// `flip(x, /, axis=None)`: Reverses the elements along axes.
Tensor flip(const Tensor& x, const AxesOption& options = {});

Shape broadcast_shapes(const Shape& a, const Shape& b);
/// `broadcast_to(x, /, shape)`: Repeats x to fill a shape.
Tensor broadcast_to(const Tensor& x, const Shape& shape);
/// `broadcast_arrays(*arrays)`: The arrays, each broadcast to their common shape.
Tensors broadcast_arrays(const Tensors& arrays);

struct ConcatOptions {
  std::optional<int> axis = 0;  ///< With none, the arrays are flattened first.
};
/// `concat(arrays, /, axis=0)`: Joins arrays along an axis that they have.
Tensor concat(const Tensors& arrays, const ConcatOptions& options = {});
/// `stack(arrays, /, axis=0)`: Joins arrays along a new axis.
Tensor stack(const Tensors& arrays, const AxisOption& options = {});
/// `unstack(x, /, axis=0)`: The slices along an axis.
Tensors unstack(const Tensor& x, const AxisOption& options = {});

/// `roll(x, /, shift, axis=None)`: Shifts elements, wrapping round the ends. Give one shift for each axis, or
/// one for all. With no axis, it rolls the flattened tensor.
Tensor roll(const Tensor& x, const std::vector<std::int64_t>& shift, const AxesOption& options = {});
/// `tile(x, repetitions, /)`: Repeats the whole of x along each axis.
Tensor tile(const Tensor& x, const std::vector<std::int64_t>& repetitions);

/// `repeat(x, repeats, /, axis=None)`: Repeats each slice along an axis, or each element. Give one count for
/// all, or one for each. The counts decide the shape, so they cannot be traced.
Tensor repeat(const Tensor& x, const Tensor& repeats, const OptionalAxis& options = {});

struct PadOptions {
  std::string mode = "constant";  ///< Or "edge", "reflect", "symmetric" or "wrap", as in NumPy.
  Tensor constant_values = 0;
};
/// `pad_width` has (before, after) for each axis, or one such pair for all.
Tensor pad(const Tensor& x, const std::vector<std::pair<std::int64_t, std::int64_t>>& pad_width,
           const PadOptions& options = {});

}  // namespace jacana
