#pragma once

#include <variant>

#include "jacana/axes.hpp"
#include "jacana/tensor.hpp"

/// A negative index counts from the end. One out of range throws `IndexError`: at the call if it is a plain
/// number, and at the latest when the result is read if it is in a tensor.
namespace jacana {

/// Python's `start:stop:step`.
struct Slice {
  std::optional<std::int64_t> start;
  std::optional<std::int64_t> stop;
  std::int64_t step = 1;
};

/// A slice whose ends are integer scalars, which may be traced, as in `{i, i + 2}`. Their difference must
/// then be a constant, the step positive, and the slice inside its axis: it throws where a `Slice` would be
/// cut short.
struct TensorSlice {
  Tensor start;
  Tensor stop;
  std::int64_t step = 1;
};

struct NewAxis {};
struct Ellipsis {};

/// A tensor holds integer positions or a boolean mask; a number is a weak integer tensor.
using Subscript = std::variant<Tensor, Slice, NewAxis, Ellipsis, TensorSlice>;

/// NumPy's `x[subscripts]`. A mask is evaluated at once, because the result's shape depends on it.
Tensor index(const Tensor& x, const std::vector<Subscript>& subscripts);
/// What `x` would hold after NumPy's `x[subscripts] = value`. Among duplicate positions the last wins.
Tensor updated(const Tensor& x, const std::vector<Subscript>& subscripts, const Tensor& value);

/// `take(x, indices, /, axis=None)`: The slices at these positions of an axis, which those of indices
/// replace. A vector needs no axis.
Tensor take(const Tensor& x, const Tensor& indices, const OptionalAxis& options = {});

struct AlongAxisOptions {
  int axis = -1;
};
/// `take_along_axis(x, indices, /, axis=-1)`: Picks by position within each line along an axis.
Tensor take_along_axis(const Tensor& x, const Tensor& indices, const AlongAxisOptions& options = {});

/// `scatter_add(x, indices, updates, axis=0)`: x with updates added at these positions, duplicates included.
/// updates broadcasts to the shape of take(x, indices).
Tensor scatter_add(const Tensor& x, const Tensor& indices, const Tensor& updates,
                   const AxisOption& options = {});

}  // namespace jacana
