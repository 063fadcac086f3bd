#include "runtime/linearize/marks.hpp"

#include <algorithm>
#include <limits>

#include "jacana/elementwise.hpp"
#include "runtime/core/lists.hpp"
#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/reduce.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana::autodiff {
namespace {

using namespace ops;
using namespace trace;

constexpr std::uint64_t all_axes = ~std::uint64_t{0};

constexpr ElementwiseRule unlikely_rule{{"unlikely", 0, [](std::span<const ir::Element> x, DType result) {
                                           return ir::Element{result, unary(ir::Op::unlikely, x[0].real)};
                                         }}};

/// Merged along some axes, which are counted from the end as in `Regularity::mixed_axes`.
Tensor merged_along(const Tensor& mark, std::uint64_t axes) {
  if (!mark.defined()) return mark;
  std::vector<int> merged;
  for (int axis = 0; axis < mark.ndim(); ++axis) {
    if (((axes >> (mark.ndim() - 1 - axis)) & 1) != 0) merged.push_back(axis);
  }
  return reduced(mark, ir::Reducer::max, std::move(merged));
}

Tensor moved_marks(const Equation& at, const Tensors& marks) {
  const Tensor& first = *std::ranges::find_if(marks, &Tensor::defined);
  Tensors operands = at.inputs;
  // One mark for all elements stays one, which is far cheaper for what follows.
  bool is_uniform = first.size() == 1 && at.properties().role != Role::transfer;
  for (std::size_t i = 0; i < marks.size(); ++i) {
    if (at.primitive->differentiates(i))
      is_uniform = is_uniform && marks[i].defined() && id_of(marks[i]) == id_of(first);
  }
  if (is_uniform) return reshaped(first, {});
  for (std::size_t i = 0; i < marks.size(); ++i) {
    if (at.primitive->differentiates(i)) operands[i] = whole_mark(marks[i], operands[i].shape());
  }
  return emit(at.primitive, std::move(operands), {{bool_, at.outputs[0].shape()}})[0];
}

/// A NaN tangent goes wherever a slope is not zero, and nothing cancels it.
Tensor marks_by_tangents(const Equation& at, const Tensors& marks) {
  Tensors tangents(marks.size());
  for (std::size_t i = 0; i < marks.size(); ++i) {
    if (!marks[i].defined()) continue;
    const Tensor& x = at.inputs[i];
    tangents[i] = broadcast(
        where(marks[i], literal_like(std::numeric_limits<double>::quiet_NaN(), x), literal_like(0, x)),
        x.shape());
  }
  const Tensor tangent = at.primitive->jvp(at, tangents)[0];
  return tangent.defined() ? isnan(tangent) : tangent;
}

}  // namespace

Tensor either(const Tensor& a, const Tensor& b) {
  if (!a.defined()) return b;
  return !b.defined() || id_of(a) == id_of(b) ? a : a | b;
}

Tensor both(const Tensor& a, const Tensor& b) {
  if (!a.defined() || !b.defined()) return {};
  return id_of(a) == id_of(b) ? a : a & b;
}

Tensor whole_mark(const Tensor& mark, const Shape& shape) {
  return broadcast(mark.defined() ? mark : literal(0, bool_), shape);
}

Tensor merged_to_shape(const Tensor& mark, const Shape& shape) {
  if (!mark.defined()) return mark;
  std::uint64_t axes = all_axes;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (shape[shape.size() - 1 - i] != 1) axes ^= std::uint64_t{1} << i;
  }
  const Tensor merged = merged_along(mark, axes);
  const std::size_t rank = merged.shape().size();
  return reshaped(merged, tail(merged.shape(), rank - std::min(rank, shape.size())));
}

Tensor unlikely(const Tensor& mark) { return apply(unlikely_rule, bool_, {mark}); }

Tensor is_zero(const Tensor& x) { return x == literal_like(0, x); }

Tensors reached(const Equation& at, const Tensors& marks) {
  if (std::ranges::none_of(marks, &Tensor::defined)) return Tensors(at.outputs.size());
  const Regularity& regularity = at.regularity();
  if (regularity.form == Form::move) return {moved_marks(at, marks)};
  if (regularity.form == Form::piecewise_linear) return {marks_by_tangents(at, marks)};
  if (regularity.form == Form::matrix_product)
    return {either(merged_along(marks[0], 0b01), merged_along(marks[1], 0b10))};

  const bool mixes = regularity.form == Form::other || regularity.form == Form::composite;
  Tensor all;
  for (const Tensor& mark : marks)
    all = either(all, mixes ? merged_along(mark, regularity.mixed_axes) : mark);
  Tensors results;
  for (const Tensor& output : at.outputs) results.push_back(merged_to_shape(all, output.shape()));
  return results;
}

}  // namespace jacana::autodiff
