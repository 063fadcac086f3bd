#include "jacana/manipulation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "runtime/core/checks.hpp"
#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana {
namespace {

using namespace ops;

std::vector<int> axes_in_order(int rank) { return checked_axes("", {}, rank); }

void check_some(std::string_view operation, const Tensors& arrays) {
  if (arrays.empty())
    throw ValueError(fmt::format("{}: there is no tensor to join. Give at least one.", operation));
}

Tensor rolled(const Tensor& x, std::int64_t shift, int axis) {
  const std::int64_t extent = x.shape()[axis];
  const std::int64_t moved = extent == 0 ? 0 : ((shift % extent) + extent) % extent;
  if (moved == 0) return x;
  return concatenated({slice(x, axis, extent - moved, moved), slice(x, axis, 0, extent - moved)}, axis);
}

}  // namespace

Tensor reshape(const Tensor& x, const Shape& shape) {
  TensorType type{x.dtype(), shape};
  const auto open = std::ranges::find(type.shape, -1);
  if (std::ranges::count(shape, -1) > 1) {
    throw ShapeError(
        fmt::format("reshape: the shape {} has more than one -1. Give the others.", to_string(shape)));
  }
  if (open != type.shape.end()) *open = 1;
  check_type("reshape", type);
  const std::int64_t known = type.size();
  if (open != type.shape.end() && known > 0) *open = x.size() / known;
  if (type.size() != x.size() || (open != type.shape.end() && known == 0)) {
    throw ShapeError(fmt::format("reshape: the {} elements of the shape {} do not make the shape {}.",
                                 x.size(), to_string(x.shape()), to_string(shape)));
  }
  return reshaped(x, std::move(type.shape));
}

Tensor permute_dims(const Tensor& x, const std::vector<int>& axes) {
  if (std::ssize(axes) != x.ndim()) {
    throw ShapeError(fmt::format("permute_dims: {} axes are listed for the shape {}. List each of them once.",
                                 axes.size(), to_string(x.shape())));
  }
  return permuted(x, checked_axes("permute_dims", axes, x.ndim()));
}

Tensor transpose(const Tensor& x) {
  std::vector<int> axes = axes_in_order(x.ndim());
  std::ranges::reverse(axes);
  return permuted(x, std::move(axes));
}

Tensor matrix_transpose(const Tensor& x) {
  check_rank_at_least("matrix_transpose", x, 2);
  return moveaxis(x, -1, -2);
}

Tensor moveaxis(const Tensor& x, const Axes& source, const Axes& destination) {
  const std::vector<int> from = checked_axes("moveaxis", source, x.ndim());
  const std::vector<int> to = checked_axes("moveaxis", destination, x.ndim());
  if (from.size() != to.size()) {
    throw ShapeError(fmt::format("moveaxis: {} axes cannot move to {} places. List as many of each.",
                                 from.size(), to.size()));
  }
  std::vector<int> axes(x.ndim(), -1);
  for (std::size_t i = 0; i < from.size(); ++i) axes[to[i]] = from[i];
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (std::ranges::count(from, axis) == 0) *std::ranges::find(axes, -1) = axis;
  }
  return permuted(x, std::move(axes));
}

Tensor insert_axes(const Tensor& x, const std::vector<int>& axes) {
  const int rank = x.ndim() + static_cast<int>(axes.size());
  for (const int axis : axes) {
    if (axis >= -rank && axis < rank) continue;
    // The Array API standard asks for this kind of error here.
    throw IndexError(
        fmt::format("expand_dims: axis {0} is out of range for a result of {1} axes. Use -{1} <= axis < {1}.",
                    axis, rank));
  }
  std::vector<int> places = checked_axes("expand_dims", axes, rank);
  std::ranges::sort(places);
  Shape shape = x.shape();
  for (const int place : places) shape.insert(shape.begin() + place, 1);
  return reshaped(x, std::move(shape));
}

Tensor expand_dims(const Tensor& x, const AxisOption& options) { return insert_axes(x, {options.axis}); }

Tensor squeeze(const Tensor& x, const AxesOption& options) {
  const std::vector<int> axes = checked_axes("squeeze", options.axis, x.ndim());
  Shape shape;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    const std::int64_t extent = x.shape()[axis];
    const bool listed = std::ranges::count(axes, axis) > 0;
    if (listed && extent != 1 && options.axis.listed()) {
      throw ShapeError(fmt::format("squeeze: axis {} of the shape {} does not have extent 1.", axis,
                                   to_string(x.shape())));
    }
    if (!listed || extent != 1) shape.push_back(extent);
  }
  return reshaped(x, std::move(shape));
}

Tensor flip(const Tensor& x, const AxesOption& options) {
  Tensor result = x;
  for (const int axis : checked_axes("flip", options.axis, x.ndim())) result = flipped(result, axis);
  return result;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  for (const Shape& shape : {a, b}) check_type("broadcast_shapes", {bool_, shape});
  return common_shape("broadcast_shapes", a, b);
}

Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  check_broadcasts("broadcast_to", x.shape(), shape);
  return broadcast(x, shape);
}

Tensors broadcast_arrays(const Tensors& arrays) {
  Shape shape;
  for (const Tensor& array : arrays) shape = common_shape("broadcast_arrays", shape, array.shape());
  Tensors results;
  for (const Tensor& array : arrays) results.push_back(broadcast(array, shape));
  return results;
}

Tensor concat(const Tensors& arrays, const ConcatOptions& options) {
  check_some("concat", arrays);
  Tensors pieces = promote("concat", Domain::any, arrays);
  for (Tensor& piece : pieces) piece = options.axis ? piece : reshaped(piece, {piece.size()});
  const int axis = checked_axis("concat", options.axis.value_or(0), pieces[0].ndim());
  Shape wanted = pieces[0].shape();
  for (const Tensor& piece : pieces) {
    if (piece.ndim() > axis) wanted[axis] = piece.shape()[axis];
    if (piece.shape() == wanted) continue;
    throw ShapeError(fmt::format("concat: the shapes {} and {} must be equal but for axis {}.",
                                 to_string(pieces[0].shape()), to_string(piece.shape()), axis));
  }
  return concatenated(std::move(pieces), axis);
}

Tensor stack(const Tensors& arrays, const AxisOption& options) {
  check_some("stack", arrays);
  const int axis = checked_axis("stack", options.axis, arrays[0].ndim() + 1);
  Tensors pieces = promote("stack", Domain::any, arrays);
  for (Tensor& piece : pieces) {
    if (piece.shape() != arrays[0].shape()) {
      throw ShapeError(fmt::format("stack: the shapes {} and {} differ. Broadcast them first, or use concat.",
                                   to_string(arrays[0].shape()), to_string(piece.shape())));
    }
    piece = expand_dims(piece, {axis});
  }
  return concatenated(std::move(pieces), axis);
}

Tensors unstack(const Tensor& x, const AxisOption& options) {
  const int axis = checked_axis("unstack", options.axis, x.ndim());
  // Each takes most of a kilobyte.
  constexpr std::int64_t most_slices = 1 << 28;
  if (x.shape()[axis] > most_slices) {
    throw MemoryError(fmt::format(
        "unstack: {} slices are past the limit of 2^28. Use vmap or scan over the axis.", x.shape()[axis]));
  }
  Tensors slices;
  for (std::int64_t i = 0; i < x.shape()[axis]; ++i) slices.push_back(squeeze(slice(x, axis, i, 1), {axis}));
  return slices;
}

Tensor roll(const Tensor& x, const std::vector<std::int64_t>& shift, const AxesOption& options) {
  const auto& listed = options.axis.listed();
  const std::size_t count = listed ? listed->size() : 1;
  if (shift.size() != 1 && shift.size() != count) {
    throw ValueError(fmt::format("roll: {} shifts are given for {} axes. Give one for each, or one for all.",
                                 shift.size(), count));
  }
  if (!listed) return reshaped(rolled(reshaped(x, {x.size()}), shift[0], 0), x.shape());
  Tensor result = x;
  for (std::size_t i = 0; i < count; ++i) {
    result = rolled(result, shift[shift.size() == 1 ? 0 : i], checked_axis("roll", (*listed)[i], x.ndim()));
  }
  return result;
}

Tensor tile(const Tensor& x, const std::vector<std::int64_t>& repetitions) {
  check_type("tile", {bool_, repetitions});
  Shape shape = x.shape();
  if (repetitions.size() > shape.size()) shape.insert(shape.begin(), repetitions.size() - shape.size(), 1);
  Tensor result = reshaped(x, shape);
  int axis = static_cast<int>(shape.size() - repetitions.size());
  for (const std::int64_t count : repetitions) {
    if (count != 1) {
      Shape copies = shape;
      copies.insert(copies.begin() + axis, count);
      result = broadcast(expand_dims(result, {axis}), copies);
      shape[axis] *= count;
      result = reshaped(result, shape);
    }
    ++axis;
  }
  return result;
}

}  // namespace jacana
