#pragma once

#include <algorithm>

#include "runtime/core/primitive.hpp"

/// A mark is a bool tensor that broadcasts to the shape of the tensor whose elements it picks out.
/// An undefined one picks none.
namespace jacana::autodiff {

inline bool any_defined(const Tensors& tensors) { return std::ranges::any_of(tensors, &Tensor::defined); }

Tensor either(const Tensor& a, const Tensor& b);
Tensor both(const Tensor& a, const Tensor& b);
/// With an element for each of a tensor of this shape.
Tensor whole_mark(const Tensor& mark, const Shape& shape);
/// Merged along the axes that this shape lacks or has with extent 1.
Tensor merged_to_shape(const Tensor& mark, const Shape& shape);
/// The same mark, with the hint that it hardly ever holds.
Tensor unlikely(const Tensor& mark);
Tensor is_zero(const Tensor& x);

/// The elements of each result that may depend on the marked elements of the operands.
Tensors reached(const trace::Equation& at, const Tensors& marks);

}  // namespace jacana::autodiff
