#include <fmt/core.h>

#include "jacana/indexing.hpp"
#include "runtime/core/checks.hpp"
#include "runtime/core/context.hpp"
#include "runtime/core/lists.hpp"
#include "runtime/primitives/gather.hpp"
#include "runtime/primitives/transfer.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana {
namespace {

using namespace ops;
using namespace trace;

/// Checked, and laid along one axis of `x`.
Tensor positions_along(std::string_view operation, const Tensor& x, const Tensor& indices, int axis) {
  Shape shape(x.ndim(), 1);
  shape[axis] = indices.size();
  return reshaped(checked_positions(operation, going_with(indices, x), x.shape()[axis]), std::move(shape));
}

Shape with_axis_replaced(const Shape& shape, int axis, const Shape& axes) {
  return joined(head(shape, axis), axes, tail(shape, axis + 1));
}

}  // namespace

Tensor take(const Tensor& x, const Tensor& indices, const OptionalAxis& options) {
  if (!options.axis && x.ndim() > 1) {
    throw ShapeError(
        fmt::format("take: the shape {} has several axes. Name one with `axis`.", to_string(x.shape())));
  }
  const int axis = checked_axis("take", options.axis.value_or(0), x.ndim());
  return reshaped(gathered(x, positions_along("take", x, indices, axis), axis),
                  with_axis_replaced(x.shape(), axis, indices.shape()));
}

Tensor take_along_axis(const Tensor& x, const Tensor& indices, const AlongAxisOptions& options) {
  if (x.ndim() != indices.ndim()) {
    throw ShapeError(
        fmt::format("take_along_axis: the tensor and its indices have the shapes {} and {}, but need "
                    "as many axes. Add some with expand_dims.",
                    to_string(x.shape()), to_string(indices.shape())));
  }
  const int axis = checked_axis("take_along_axis", options.axis, x.ndim());
  return gathered(x, checked_positions("take_along_axis", going_with(indices, x), x.shape()[axis]), axis);
}

Tensor scatter_add(const Tensor& x, const Tensor& indices, const Tensor& updates, const AxisOption& options) {
  const trace::Within within("scatter_add");
  const int axis = checked_axis("scatter_add", options.axis, x.ndim());
  const Shape shape = with_axis_replaced(x.shape(), axis, indices.shape());
  check_broadcasts("scatter_add", updates.shape(), shape);
  const Tensor all = broadcast(promoted_to("scatter_add", updates, x.dtype()), shape);
  return scattered(x, positions_along("scatter_add", x, indices, axis),
                   reshaped(all, with_axis_replaced(x.shape(), axis, {indices.size()})), axis, Update::add);
}

}  // namespace jacana
