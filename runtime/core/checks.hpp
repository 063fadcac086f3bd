#pragma once

#include "jacana/axes.hpp"
#include "runtime/core/tensor_data.hpp"

/// Checks of arguments that many operations share. An error opens with `operation`.
namespace jacana {

/// In [0, rank).
int checked_axis(std::string_view operation, int axis, int rank);
/// In the order given, or all of them in order. None may repeat.
std::vector<int> checked_axes(std::string_view operation, const Axes& axes, int rank);

/// Refuses negative extents, too many axes, and more bytes than can be addressed.
void check_type(std::string_view operation, const TensorType& type);
/// For an operand that is broadcast inside an operation: it is not stored, but the compiler counts its bytes.
void check_countable(std::string_view operation, const Shape& shape, DType dtype);
/// Refuses a transform that would be one more than `depth` deep, if that is past the limit. Transforms call
/// one another, and so do the rules of nested bodies, so this bounds the depth of the stack.
void check_nesting(std::string_view transform, std::size_t depth);
/// For an operation whose result's shape depends on the values of `x`.
void check_not_traced(std::string_view operation, const Tensor& x);
void check_rank_at_least(std::string_view operation, const Tensor& x, int rank);
/// Throws unless `dtype` has derivatives. `role` is what has that dtype.
void check_differentiable(std::string_view operation, std::string_view role, DType dtype);

Shape common_shape(std::string_view operation, const Shape& a, const Shape& b);
void check_broadcasts(std::string_view operation, const Shape& from, const Shape& to);

/// `value` in a dtype that it promotes to, and no longer weak.
Tensor promoted_to(std::string_view operation, const Tensor& value, DType dtype);
/// `value`, which must have this type or be a weak scalar, as a tensor of this type.
Tensor conforming(std::string_view operation, std::string_view role, const Tensor& value,
                  const TensorType& type);

}  // namespace jacana
