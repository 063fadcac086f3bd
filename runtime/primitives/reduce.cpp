#include "runtime/primitives/reduce.hpp"

#include <algorithm>

#include "jacana/creation.hpp"
#include "jacana/elementwise.hpp"
#include "jacana/manipulation.hpp"
#include "jacana/transforms.hpp"
#include "runtime/primitives/batching.hpp"
#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana::ops {
namespace {

using namespace trace;
using ir::Reducer;

Tensor apply_reduce(const Tensor& x, ir::Reduce operation);

/// At each position, the product of all the others along an axis. It divides by nothing, so zeros are safe.
Tensor product_of_others(const Tensor& x, int axis) {
  const auto before = [&](const Tensor& factors) {
    return shifted_in(accumulated(factors, Reducer::product, axis), axis, 1);
  };
  return derivative_product(before(x), flipped(before(flipped(x, axis)), axis));
}

/// Ties share equally.
Tensor share_of_extreme(const Tensor& x, const Tensor& extreme, const std::vector<int>& axes) {
  const Tensor chosen = cast(x == extreme, x.dtype());
  return chosen / reduced(chosen, Reducer::sum, axes);
}

/// A product has one axis.
struct Reduce : Primitive {
  explicit Reduce(ir::Reduce operation)
      : Primitive({"reduce", regularity_of(operation.reducer)}), operation(std::move(operation)) {}
  static Regularity regularity_of(Reducer reducer) {
    if (reducer == Reducer::product) return {.range = Range::least, .mixed_axes = 0};
    return {reducer == Reducer::sum ? Form::sum : Form::piecewise_linear, Range::least};
  }

  ir::Values lower(const ir::Values& x, const Types& results) const override {
    return {ir::make(operation, results[0], x)};
  }

  Tensors jvp(const Equation& at, const Tensors& dx) const override {
    const Tensor& x = at.inputs[0];
    if (operation.reducer == Reducer::sum) return {derivative_total(dx[0], operation.axes)};
    const Tensor partial = operation.reducer == Reducer::product
                               ? product_of_others(x, operation.axes[0])
                               : share_of_extreme(x, at.outputs[0], operation.axes);
    return {derivative_total(derivative_product(dx[0], partial), operation.axes)};
  }

  Tensors transpose(const Equation& at, const Mask& linear, const Tensors& dy) const override {
    if (operation.reducer != Reducer::sum) return Primitive::transpose(at, linear, dy);
    return {broadcast(dy[0], at.inputs[0].shape())};
  }

  Batch batch(const Equation& /*at*/, const Batch& x, std::int64_t /*size*/) const override {
    ir::Reduce shifted = operation;
    for (int& axis : shifted.axes) ++axis;
    return {{apply_reduce(x[0].value, std::move(shifted))}};
  }

  ir::Reduce operation;
};

Tensor apply_reduce(const Tensor& x, ir::Reduce operation) {
  std::erase_if(operation.axes, [&](int axis) { return x.shape()[axis] == 1; });
  if (operation.axes.empty()) return x;
  TensorType type{working_dtype(x.dtype()), x.shape()};
  for (const int axis : operation.axes) type.shape[axis] = 1;
  return cast(emit(Reduce(std::move(operation)), {cast(x, type.dtype)}, type), x.dtype());
}

struct Cumulative : Primitive {
  explicit Cumulative(ir::Cumulative operation)
      : Primitive({"cumulative",
                   {operation.reducer == Reducer::sum ? Form::piecewise_linear : Form::other, Range::least}}),
        operation(operation) {}

  ir::Values lower(const ir::Values& x, const Types& results) const override {
    return {ir::make(operation, results[0], x)};
  }

  /// For a product, dy[k] = dy[k - 1] x[k] + y[k - 1] dx[k].
  Tensors jvp(const Equation& at, const Tensors& dx) const override {
    if (operation.reducer == Reducer::sum) return Primitive::jvp(at, dx);
    const int axis = operation.axis;
    const Tensor factors = moveaxis(at.inputs[0], axis, 0);
    const Tensor terms = moveaxis(derivative_product(dx[0], shifted_in(at.outputs[0], axis, 1)), axis, 0);
    const auto step = [](const Tensors& previous, const Tensors& slices) {
      const Tensor next = derivative_sum(derivative_product(previous[0], slices[0]), slices[1]);
      return ScanResult{{next}, {next}};
    };
    return {moveaxis(scan(step, {or_zeros({}, member_type(terms))}, {factors, terms}).ys[0], 0, axis)};
  }

  Tensors transpose(const Equation& at, const Mask& linear, const Tensors& dy) const override {
    if (operation.reducer != Reducer::sum) return Primitive::transpose(at, linear, dy);
    const int axis = operation.axis;
    return {flipped(accumulated(flipped(dy[0], axis), Reducer::sum, axis), axis)};
  }

  Batch batch(const Equation& /*at*/, const Batch& x, std::int64_t /*size*/) const override {
    return {{accumulated(x[0].value, operation.reducer, operation.axis + 1)}};
  }

  ir::Cumulative operation;
};

}  // namespace

Tensor reduced(const Tensor& x, Reducer reducer, std::vector<int> axes) {
  if (reducer != Reducer::product) return apply_reduce(x, {reducer, std::move(axes)});
  Tensor product = cast(x, working_dtype(x.dtype()));
  // An empty axis is taken last, or the others would multiply all the ones that it leaves.
  std::ranges::stable_partition(axes, [&](int axis) { return x.shape()[axis] == 0; });
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis)
    product = apply_reduce(product, {reducer, {*axis}});
  return cast(product, x.dtype());
}

Tensor derivative_total(const Tensor& x, std::vector<int> axes) {
  return apply_reduce(x, {Reducer::sum, std::move(axes), true});
}

Tensor sum_to_shape(const Tensor& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  const int added = x.ndim() - static_cast<int>(shape.size());
  std::vector<int> axes;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (axis < added || shape[axis - added] == 1) axes.push_back(axis);
  }
  return reshaped(derivative_total(x, std::move(axes)), shape);
}

Tensor accumulated(const Tensor& x, Reducer reducer, int axis) {
  if (x.shape()[axis] <= 1) return x;
  // A running sum cannot go in blocks, so a long one gets its accuracy from a wider total.
  constexpr std::int64_t longest_narrow_sum = 256;
  DType working = working_dtype(x.dtype());
  if (is_inexact(working) && x.shape()[axis] > longest_narrow_sum) working = result_type(working, float64);
  return cast(emit(Cumulative({reducer, axis}), {cast(x, working)}, {working, x.shape()}), x.dtype());
}

Tensor shifted_in(const Tensor& x, int axis, double first) {
  Shape shape = x.shape();
  const std::int64_t extent = std::exchange(shape[axis], 1);
  if (extent == 0) return x;
  return concatenated({broadcast(literal_like(first, x), shape), slice(x, axis, 0, extent - 1)}, axis);
}

}  // namespace jacana::ops
