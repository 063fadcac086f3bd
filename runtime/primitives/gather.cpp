#include "runtime/primitives/gather.hpp"

#include <fmt/core.h>

#include <limits>

#include "jacana/creation.hpp"
#include "jacana/elementwise.hpp"
#include "jit/lazy/lookups.hpp"
#include "jit/rewrite/touched_rows.hpp"
#include "runtime/core/checks.hpp"
#include "runtime/core/recorder.hpp"
#include "runtime/primitives/batching.hpp"
#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/reduce.hpp"
#include "runtime/primitives/transfer.hpp"
#include "runtime/primitives/views.hpp"
#include "runtime/primitives/weak.hpp"

namespace jacana::ops {
namespace {

using namespace trace;

struct Check : BatchedByLeadingAxes {
  Check(std::string_view operation, std::int64_t extent, std::int64_t lowest)
      : BatchedByLeadingAxes({.name = operation, .may_fail = true}),
        check{extent, std::string(operation), lowest} {}

  ir::Values lower(const ir::Values& x, const Types& results) const override {
    return {ir::make(check, results[0], x)};
  }

  ir::Check check;
};

struct Gather : Primitive {
  explicit Gather(int axis)
      : Primitive({.name = "take",
                   .regularity = {Form::move, Range::least},
                   .differentiable = first_inputs(1),
                   .role = Role::gather,
                   .axis = axis}),
        axis(axis) {}

  ir::Values lower(const ir::Values& x, const Types& results) const override {
    Shape source = results[0].shape;
    source[axis] = x[0]->shape()[axis];
    return {ir::make(ir::Gather{axis}, results[0],
                     {ir::broadcast(x[0], source), ir::broadcast(x[1], results[0].shape)})};
  }
  Tensors transpose(const Equation& at, const Mask& /*linear*/, const Tensors& dy) const override {
    return {scattered(or_zeros({}, type_of(at.inputs[0])), at.inputs[1], dy[0], axis, Update::add), {}};
  }
  Batch batch(const Equation& /*at*/, const Batch& x, std::int64_t /*size*/) const override {
    return {{gathered(with_leading_axis(x[0]), with_leading_axis(x[1]), axis + 1)}};
  }

  int axis;
};

struct Scatter : Primitive {
  Scatter(int axis, Update update)
      : Primitive({"scatter", {Form::piecewise_linear}, {.except = 1}}), axis(axis), update(update) {}

  ir::Values lower(const ir::Values& x, const Types& results) const override {
    return {ir::make(ir::Scatter{axis, update == Update::add}, results[0],
                     {x[0], ir::broadcast(x[1], x[2]->shape()), x[2]})};
  }

  Tensors jvp(const Equation& at, const Tensors& dx) const override {
    return Primitive::jvp(
        at, {or_zeros(dx[0], type_of(at.inputs[0])), {}, or_zeros(dx[2], type_of(at.inputs[2]))});
  }

  Tensors transpose(const Equation& at, const Mask& linear, const Tensors& dy) const override {
    const Tensor& positions = at.inputs[1];
    const Shape& shape = at.inputs[2].shape();
    const Tensor by_update = linear[2] ? broadcast(gathered(dy[0], positions, axis), shape) : Tensor{};
    if (update == Update::add) return {dy[0], {}, by_update};
    const Tensor zero = literal_like(0, dy[0]);
    Shape one_each = dy[0].shape();
    one_each[axis] = 1;
    // No two updates meet, so this costs only what they touch.
    if (shape == one_each)
      return {scattered(dy[0], positions, broadcast(zero, shape), axis, update), {}, by_update};
    // An element owes its value to the last update that reached it, or else to the base.
    const Tensor serials = reshaped(iota(element_count(shape)), shape);
    const Tensor winners =
        scattered(broadcast(literal(-1, int64), dy[0].shape()), positions, serials, axis, update);
    return {where(winners < 0, dy[0], zero),
            {},
            linear[2] ? where(gathered(winners, positions, axis) == serials, by_update, zero) : Tensor{}};
  }

  Batch batch(const Equation& /*at*/, const Batch& x, std::int64_t size) const override {
    return {{scattered(with_batch_axis(x[0], size), with_leading_axis(x[1]), with_batch_axis(x[2], size),
                       axis + 1, update)}};
  }

  int axis;
  Update update;
};

}  // namespace

Tensor checked_positions(std::string_view operation, const Tensor& indices, std::int64_t extent,
                         FromEnd from_end) {
  if (!is_integer(indices.dtype())) {
    throw TypeError(fmt::format("{}: indices must be integers, not {}. Cast them with astype.", operation,
                                to_string(indices.dtype())));
  }
  if (extent == 0 && indices.size() > 0) {
    throw IndexError(fmt::format("{}: the axis is empty, so every index is out of range.", operation));
  }
  // The greatest unsigned indices must not wrap round into range.
  const Tensor bounded =
      indices.dtype() == uint64 ? minimum(indices, std::numeric_limits<std::int64_t>::max()) : indices;
  return emit(Check(operation, extent, from_end == FromEnd::allowed ? -extent : 0), {cast(bounded, int64)},
              {int64, indices.shape()});
}

Tensor true_positions(std::string_view operation, const Tensor& mask) {
  check_not_traced(operation, mask);
  const auto* flags = static_cast<const std::uint8_t*>(mask.data());
  std::vector<std::int64_t> positions;
  for (std::int64_t i = 0, size = mask.size(); i < size; ++i) {
    if (flags[i] != 0) positions.push_back(i);
  }
  return placed(asarray(positions), device_of(mask));
}

Tensor gathered(const Tensor& x, const Tensor& positions, int axis) {
  Shape others = x.shape();
  others[axis] = 1;
  Shape shape = common_shape("take_along_axis", others, positions.shape());
  others = shape;
  others[axis] = x.shape()[axis];
  check_countable("take", others, x.dtype());
  Tensor found = emit(Gather(axis), {x, positions}, {x.dtype(), std::move(shape)}, is_weak_array(x));
  // What a branch computes may never have to run.
  if (axis == 0 && !found.is_traced() && 4 * found.size() <= x.size() &&
      2 * type_of(x).bytes() >= passes::least_bytes_for_rows && !in_conditional())
    lazy::note_lookup(value_of(found));
  return found;
}

Tensor scattered(const Tensor& base, const Tensor& positions, const Tensor& updates, int axis,
                 Update update) {
  DType working = base.dtype();
  if (update == Update::add && itemsize(working) < 4) working = is_half(working) ? float32 : int32;
  // Updates are added one by one, so a long run of them needs more digits than its result has.
  constexpr std::int64_t longest_narrow_sum = 1 << 16;
  if (update == Update::add && is_inexact(working) && updates.shape()[axis] > longest_narrow_sum)
    working = result_type(working, float64);
  const Tensor result = emit(Scatter(axis, update), {cast(base, working), positions, cast(updates, working)},
                             {working, base.shape()});
  return cast(result, base.dtype());
}

std::optional<int> axis_of_scatter_add(const Primitive& primitive) {
  const auto* scatter = dynamic_cast<const Scatter*>(&primitive);
  return scatter != nullptr && scatter->update == Update::add ? std::optional(scatter->axis) : std::nullopt;
}

bool is_assignment(const Primitive& primitive) {
  const auto* scatter = dynamic_cast<const Scatter*>(&primitive);
  return scatter != nullptr && scatter->update == Update::replace;
}

}  // namespace jacana::ops
