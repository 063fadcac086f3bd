#include "runtime/primitives/views.hpp"

#include <algorithm>

#include "runtime/core/checks.hpp"
#include "runtime/primitives/batching.hpp"
#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/reduce.hpp"
#include "runtime/primitives/transfer.hpp"
#include "runtime/primitives/weak.hpp"

namespace jacana::ops {
namespace {

using namespace trace;

/// For a primitive that only moves elements.
constexpr Properties rearranging(std::string_view name, Role role = Role::other) {
  return {.name = name, .regularity = {Form::move, Range::least}, .role = role};
}

TensorType with_extent(const Tensor& x, int axis, std::int64_t extent) {
  TensorType type = type_of(x);
  type.shape[axis] = extent;
  return type;
}

/// The value of its last input, with the derivative of its first.
struct Alias : Primitive {
  Alias() : Primitive({"alias", {Form::sum, Range::least}, first_inputs(1)}) {}

  ir::Values lower(const ir::Values& x, const Types& /*results*/) const override { return {x.back()}; }
  Tensors jvp(const Equation& /*at*/, const Tensors& dx) const override { return {dx[0]}; }
  Tensors transpose(const Equation& at, const Mask& /*linear*/, const Tensors& dy) const override {
    return joined(dy, Tensors(at.inputs.size() - 1));
  }
  Batch batch(const Equation& /*at*/, const Batch& x, std::int64_t size) const override {
    const Tensors inputs = with_batch_axis(x, size);
    return {{emit(*this, inputs, type_of(inputs[0]))}};
  }
};

struct Reshape : Primitive {
  Reshape() : Primitive(rearranging("reshape", Role::reshape)) {}

  ir::Values lower(const ir::Values& x, const Types& results) const override {
    return {ir::reshape(x[0], results[0].shape)};
  }
  Tensors transpose(const Equation& at, const Mask& /*linear*/, const Tensors& dy) const override {
    return {reshaped(dy[0], at.inputs[0].shape())};
  }
  Batch batch(const Equation& at, const Batch& x, std::int64_t size) const override {
    return {{reshaped(x[0].value, prepended(size, at.outputs[0].shape()))}};
  }
};

struct Broadcast : Primitive {
  Broadcast() : Primitive(rearranging("broadcast_to")) {}

  ir::Values lower(const ir::Values& x, const Types& results) const override {
    return {ir::broadcast(x[0], results[0].shape)};
  }
  Tensors transpose(const Equation& at, const Mask& /*linear*/, const Tensors& dy) const override {
    return {sum_to_shape(dy[0], at.inputs[0].shape())};
  }
  Batch batch(const Equation& at, const Batch& x, std::int64_t size) const override {
    Shape aligned = x[0].value.shape();
    aligned.insert(aligned.begin() + 1, at.outputs[0].ndim() - at.inputs[0].ndim(), 1);
    return {{broadcast(reshaped(x[0].value, aligned), prepended(size, at.outputs[0].shape()))}};
  }
};

struct Permute : Primitive {
  explicit Permute(std::vector<int> axes)
      : Primitive(rearranging("permute_dims", Role::view)), axes(std::move(axes)) {}

  ir::Values lower(const ir::Values& x, const Types& results) const override {
    const int rank = results[0].rank();
    ir::IndexMap map(rank, rank);
    for (int axis = 0; axis < rank; ++axis) map.coefficient(axes[axis], axis) = 1;
    return {ir::view(x[0], results[0].shape, std::move(map))};
  }
  Tensors transpose(const Equation& /*at*/, const Mask& /*linear*/, const Tensors& dy) const override {
    std::vector<int> inverse(axes.size());
    for (int axis = 0; axis < std::ssize(axes); ++axis) inverse[axes[axis]] = axis;
    return {permuted(dy[0], std::move(inverse))};
  }
  Batch batch(const Equation& /*at*/, const Batch& x, std::int64_t /*size*/) const override {
    std::vector<int> shifted = {0};
    for (const int axis : axes) shifted.push_back(axis + 1);
    return {{permuted(x[0].value, std::move(shifted))}};
  }

  std::vector<int> axes;
};

struct Slice : Primitive {
  Slice(int axis, std::int64_t start, std::int64_t step)
      : Primitive({.name = "slice",
                   .regularity = {Form::move, Range::least},
                   .role = step == 1 ? Role::slice : Role::view,
                   .axis = axis,
                   .start = start}),
        axis(axis),
        start(start),
        step(step) {}

  ir::Values lower(const ir::Values& x, const Types& results) const override {
    ir::IndexMap map = ir::IndexMap::identity(results[0].rank());
    map.constant(axis) = start;
    map.coefficient(axis, axis) = step;
    return {ir::view(x[0], results[0].shape, std::move(map))};
  }
  Tensors transpose(const Equation& at, const Mask& /*linear*/, const Tensors& dy) const override {
    return {embedded(dy[0], axis, start, at.inputs[0].shape()[axis], step)};
  }
  Batch batch(const Equation& at, const Batch& x, std::int64_t /*size*/) const override {
    return {{slice(x[0].value, axis + 1, start, at.outputs[0].shape()[axis], step)}};
  }

  int axis;
  std::int64_t start;
  std::int64_t step;
};

struct Pad : Primitive {
  Pad(int axis, std::int64_t start)
      : Primitive({.name = "pad", .regularity = {Form::move}, .role = Role::copy}),
        axis(axis),
        start(start) {}

  ir::Values lower(const ir::Values& x, const Types& results) const override {
    return {ir::make(ir::Pad{axis, start}, results[0], x)};
  }
  Tensors transpose(const Equation& at, const Mask& /*linear*/, const Tensors& dy) const override {
    return {slice(dy[0], axis, start, at.inputs[0].shape()[axis])};
  }
  Batch batch(const Equation& at, const Batch& x, std::int64_t /*size*/) const override {
    return {{embedded(x[0].value, axis + 1, start, at.outputs[0].shape()[axis])}};
  }

  int axis;
  std::int64_t start;
};

struct Concat : Primitive {
  explicit Concat(int axis) : Primitive(rearranging("concat", Role::copy)), axis(axis) {}

  ir::Values lower(const ir::Values& x, const Types& results) const override {
    return {ir::make(ir::Concat{axis}, results[0], x)};
  }
  Tensors jvp(const Equation& at, const Tensors& dx) const override {
    return Primitive::jvp(at, or_zeros(dx, types_of(at.inputs)));
  }
  Tensors transpose(const Equation& at, const Mask& linear, const Tensors& dy) const override {
    Tensors dx(linear.size());
    std::int64_t start = 0;
    for (std::size_t i = 0; i < dx.size(); ++i) {
      const std::int64_t count = at.inputs[i].shape()[axis];
      if (linear[i]) dx[i] = slice(dy[0], axis, start, count);
      start += count;
    }
    return dx;
  }
  Batch batch(const Equation& /*at*/, const Batch& x, std::int64_t size) const override {
    return {{concatenated(with_batch_axis(x, size), axis + 1)}};
  }

  int axis;
};

}  // namespace

Tensor alias(const Tensor& x, bool weak) { return emit(Alias(), {x}, type_of(x), weak); }

Tensor standing_for(const Tensor& source, const Tensor& value) {
  return emit(Alias(), {source, value}, type_of(value));
}

Tensor reshaped(const Tensor& x, Shape shape) {
  return x.shape() == shape ? x : emit(Reshape(), {x}, {x.dtype(), std::move(shape)}, is_weak_array(x));
}

Tensor broadcast(const Tensor& x, Shape shape) {
  return x.shape() == shape ? x : emit(Broadcast(), {x}, {x.dtype(), std::move(shape)}, is_weak_array(x));
}

Tensor permuted(const Tensor& x, std::vector<int> axes) {
  if (std::ranges::is_sorted(axes)) return x;
  Shape shape;
  for (const int axis : axes) shape.push_back(x.shape()[axis]);
  return emit(Permute(std::move(axes)), {x}, {x.dtype(), std::move(shape)}, is_weak_array(x));
}

Tensor concatenated(Tensors pieces, int axis) {
  if (pieces.size() == 1) return pieces[0];
  TensorType type = with_extent(pieces[0], axis, 0);
  for (const Tensor& piece : pieces) {
    type.shape[axis] += piece.shape()[axis];
    check_type("concat", type);
  }
  const bool weak = std::ranges::all_of(pieces, is_weak_array);
  return emit(Concat(axis), std::move(pieces), std::move(type), weak);
}

Tensor slice(const Tensor& x, int axis, std::int64_t start, std::int64_t count, std::int64_t step) {
  if (count <= 1) step = 1;
  if (count == x.shape()[axis] && step == 1) return x;
  return emit(Slice(axis, count == 0 ? 0 : start, step), {x}, with_extent(x, axis, count), is_weak_array(x));
}

Tensor flipped(const Tensor& x, int axis) { return slice(x, axis, x.shape()[axis] - 1, x.shape()[axis], -1); }

Tensor embedded(const Tensor& x, int axis, std::int64_t start, std::int64_t extent, std::int64_t step) {
  const std::int64_t count = x.shape()[axis];
  if (count <= 1 || step == 1) {
    return count == extent ? x : emit(Pad(axis, count == 0 ? 0 : start), {x}, with_extent(x, axis, extent));
  }
  if (step < 0) return embedded(flipped(x, axis), axis, start + ((count - 1) * step), extent, -step);
  Shape split = x.shape();
  split.insert(split.begin() + axis + 1, 1);
  const Tensor spaced =
      reshaped(embedded(reshaped(x, split), axis + 1, 0, step), with_extent(x, axis, count * step).shape);
  return embedded(slice(spaced, axis, 0, std::min(count * step, extent - start)), axis, start, extent);
}

Tensor iota(std::int64_t count, DType dtype) {
  TensorType type{dtype, {count}};
  check_type("arange", type);
  return tensor_of(ir::make(ir::Iota{}, std::move(type)));
}

Tensor iota_along(int axis, int rank, std::int64_t count, DType dtype) {
  Shape shape(rank, 1);
  shape[axis] = count;
  return reshaped(iota(count, dtype), std::move(shape));
}

DType position_dtype(std::int64_t count) { return count < (std::int64_t{1} << 30) ? int32 : int64; }

Tensor or_zeros(const Tensor& x, const TensorType& type) {
  if (x.defined()) return x;
  check_type("zeros", type);
  return moved(broadcast(literal(0, type.dtype), type.shape), type.device);
}

Tensors or_zeros(const Tensors& tensors, const Types& types) {
  Tensors result;
  for (std::size_t i = 0; i < tensors.size(); ++i) result.push_back(or_zeros(tensors[i], types[i]));
  return result;
}

}  // namespace jacana::ops
