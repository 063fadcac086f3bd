#pragma once

#include "runtime/jacobian/jacobian_builder.hpp"

namespace jacana::autodiff {

/// From the number of a row or column to its elements.
using Row = std::function<Tensors(const Tensor& index)>;

trace::Program traced_row(const Row& row, std::int64_t count, std::string_view operation);

/// Stacks `row(0)` to `row(count - 1)`: batched, in chunks or in a loop. `row` is traced once, on an integer
/// scalar, and must give zeros for an index past the end. A result that it leaves undefined stays so.
Tensors stack_rows(const Row& row, std::int64_t count, const JacobianPlan& plan);

/// Zeros of this type, with a one at row-major position `index`.
Tensor unit_vector(const Tensor& index, const TensorType& type);

}  // namespace jacana::autodiff
