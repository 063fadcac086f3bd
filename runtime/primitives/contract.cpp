#include "runtime/primitives/contract.hpp"

#include <fmt/core.h>

#include "jacana/elementwise.hpp"
#include "jacana/manipulation.hpp"
#include "jacana/products.hpp"
#include "runtime/core/checks.hpp"
#include "runtime/primitives/batching.hpp"
#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/reduce.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana {
namespace {

using namespace ops;
using namespace trace;

Tensor contract(const Tensor& a, const Tensor& b, bool derivative);

Shape batch_shape(const Shape& matrices) { return head(matrices, matrices.size() - 2); }

/// a @ b summed to `shape`. The summed batch axes join the contraction, so the terms are never stored.
Tensor contract_to_shape(const Tensor& a, const Tensor& b, const Shape& shape) {
  const int rows = a.ndim() - 2;
  std::vector<int> kept;
  std::vector<int> summed;
  Shape left;
  Shape right;
  std::int64_t depth = a.shape().back();
  for (int axis = 0; axis < rows; ++axis) {
    const bool sums = shape[axis] == 1 && a.shape()[axis] == b.shape()[axis];
    (sums ? summed : kept).push_back(axis);
    if (sums) depth *= a.shape()[axis];
    left.push_back(sums ? 1 : a.shape()[axis]);
    right.push_back(sums ? 1 : b.shape()[axis]);
  }
  const Tensor wide = permuted(a, joined(kept, std::vector{rows}, summed, std::vector{rows + 1}));
  const Tensor tall = permuted(b, joined(kept, summed, std::vector{rows, rows + 1}));
  return sum_to_shape(contract(reshaped(wide, joined(left, Shape{shape[rows], depth})),
                               reshaped(tall, joined(right, Shape{depth, shape.back()})), true),
                      shape);
}

/// Real matrices of at least 32 bits. Their ranks are equal, and their batch axes broadcast.
struct Contract : Primitive, HasTangentVariant {
  explicit Contract(bool derivative)
      : Primitive({"matmul", {Form::matrix_product, Range::least}}), derivative(derivative) {}

  std::shared_ptr<const Primitive> on_tangents(const Mask& tangents) const override {
    return derivative || tangents[0] == tangents[1] ? nullptr : std::make_shared<const Contract>(true);
  }

  ir::Values lower(const ir::Values& x, const Types& results) const override {
    const Shape batch = batch_shape(results[0].shape);
    ir::Values operands;
    for (const ir::Value& operand : x) {
      operands.push_back(ir::broadcast(operand, joined(batch, tail(operand->shape(), batch.size()))));
    }
    return {ir::make(ir::Contract{derivative}, results[0], std::move(operands))};
  }

  Tensors jvp(const Equation& at, const Tensors& dx) const override {
    const Tensor by_left = dx[0].defined() ? contract(dx[0], at.inputs[1], true) : Tensor{};
    return {derivative_sum(by_left, dx[1].defined() ? contract(at.inputs[0], dx[1], true) : Tensor{})};
  }

  Tensors transpose(const Equation& at, const Mask& linear, const Tensors& dy) const override {
    const Tensor& a = at.inputs[0];
    const Tensor& b = at.inputs[1];
    if (linear[0] && linear[1]) return Primitive::transpose(at, linear, dy);
    if (linear[0]) return {contract_to_shape(dy[0], matrix_transpose(b), a.shape()), {}};
    return {{}, contract_to_shape(matrix_transpose(a), dy[0], b.shape())};
  }

  Batch batch(const Equation& /*at*/, const Batch& x, std::int64_t /*size*/) const override {
    return {{contract(with_leading_axis(x[0]), with_leading_axis(x[1]), derivative)}};
  }

  bool derivative;
};

Tensor contract(const Tensor& a, const Tensor& b, bool derivative) {
  Shape shape = common_shape("matmul", batch_shape(a.shape()), batch_shape(b.shape()));
  shape.insert(shape.end(), {a.shape()[a.ndim() - 2], b.shape().back()});
  // Integers have no matrix routine: the compiler sees all the terms as one tensor.
  if (is_integer(a.dtype())) check_type("matmul", {a.dtype(), joined(shape, Shape{a.shape().back()})});
  for (const Tensor* operand : {&a, &b})
    check_countable("matmul", joined(batch_shape(shape), tail(operand->shape(), operand->ndim() - 2)),
                    a.dtype());
  return emit(Contract(derivative), {a, b}, {a.dtype(), std::move(shape)});
}

Tensor product_in_any_dtype(const Tensor& a, const Tensor& b, bool derivative) {
  const DType dtype = a.dtype();
  if (is_complex(dtype)) {
    const auto product = [&](const Tensor& left, const Tensor& right) {
      return contract(left, right, derivative);
    };
    return make_complex(product(real(a), real(b)) - product(imag(a), imag(b)),
                        product(real(a), imag(b)) + product(imag(a), real(b)));
  }
  const DType working = is_integer(dtype) && itemsize(dtype) < 4 ? int32 : working_dtype(dtype);
  return cast(contract(cast(a, working), cast(b, working), derivative), dtype);
}

}  // namespace

Tensor ops::derivative_matmul(const Tensor& a, const Tensor& b) { return product_in_any_dtype(a, b, true); }

Tensor matmul(const Tensor& a, const Tensor& b) {
  if (a.ndim() == 0 || b.ndim() == 0) {
    throw ShapeError(
        fmt::format("matmul: the shapes are {} and {}, but a scalar is no matrix. Multiply with *.",
                    to_string(a.shape()), to_string(b.shape())));
  }
  Shape left = a.ndim() == 1 ? prepended(1, a.shape()) : a.shape();
  Shape right = b.ndim() == 1 ? Shape{b.shape()[0], 1} : b.shape();
  if (left.back() != right[right.size() - 2]) {
    throw ShapeError(
        fmt::format("matmul: the shapes {} and {} do not fit: the left has {} columns and the right {} "
                    "rows. Transpose or reshape one of them.",
                    to_string(a.shape()), to_string(b.shape()), left.back(), right[right.size() - 2]));
  }
  Shape shape = common_shape("matmul", batch_shape(left), batch_shape(right));
  left.insert(left.begin(), shape.size() + 2 - left.size(), 1);
  right.insert(right.begin(), shape.size() + 2 - right.size(), 1);
  if (a.ndim() > 1) shape.push_back(left[left.size() - 2]);
  if (b.ndim() > 1) shape.push_back(right.back());
  const Tensors operands = promote("matmul", Domain::numeric, {a, b});
  return reshaped(product_in_any_dtype(reshaped(operands[0], left), reshaped(operands[1], right), false),
                  shape);
}

}  // namespace jacana
