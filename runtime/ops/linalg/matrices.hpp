#pragma once

#include <limits>

#include "jacana/elementwise.hpp"
#include "jacana/manipulation.hpp"
#include "jacana/products.hpp"
#include "kernels/routines/linalg/task.hpp"
#include "runtime/ops/linalg/unrolled/factorisations.hpp"
#include "runtime/primitives/batching.hpp"
#include "runtime/primitives/contract.hpp"
#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/views.hpp"

/// What the factorisations share.
namespace jacana::ops {

/// Elements mix only within one matrix of a batch.
inline constexpr trace::Regularity within_members{.mixed_axes = 0b11};

/// A routine, and the nodes that stand for it on small real matrices, if there are any.
struct Algorithm {
  constexpr Algorithm(kernels::linalg::Kernel routine, unrolled::Form small = nullptr)
      : kernel(routine), form(small) {}

  kernels::linalg::Kernel kernel;
  unrolled::Form form;
};

/// Runs a kernel on each member of a batch. Operands and results have one batch shape and then two axes, so
/// that a vector is a row. The name, a literal, must tell this kernel from all others.
class MatrixPrimitive : public trace::BatchedByLeadingAxes {
 public:
  MatrixPrimitive(std::string_view name, Algorithm algorithm,
                  const trace::Regularity& regularity = within_members, trace::InputSet differentiable = {})
      : BatchedByLeadingAxes({name, regularity, differentiable}), algorithm_(algorithm) {}

  ir::Values lower(const ir::Values& x, const Types& results) const override;

 private:
  Algorithm algorithm_;
};

/// Runs a kernel of kernels/routines/linalg/ties.hpp on factors that are rounded to `dtype`. It has no
/// derivative.
Tensor rounding_test(std::string_view name, Algorithm algorithm, Tensors factors, DType dtype,
                     TensorType result);
/// For a primitive whose `poles` marks vectors that jump, so that no zero slope hides their NaN.
inline constexpr trace::Regularity jumps_in_members{.poles = trace::Poles::jumps, .mixed_axes = 0b11};
/// The marks of all columns of a unitary `q`, from a row with those of the first. See `completed_tangent`.
Tensor completed_marks(const Tensor& q, const Tensor& first_marks);
/// The slope that stands where there is none.
inline Tensor no_derivative() { return literal(std::numeric_limits<double>::quiet_NaN(), float64); }
/// A tangent times real weights. Where it is zero it stays zero.
inline Tensor weighted(const Tensor& dx, const Tensor& weights) {
  return derivative_product(dx, cast(weights, dx.dtype()));
}

inline DType inexact_dtype(const Tensor& x) { return is_inexact(x.dtype()) ? x.dtype() : float64; }

/// An argument in the double precision that kernels take, and the dtype that its results go back to.
struct Widened {
  Tensor value;
  DType dtype;

  Tensor narrowed(const Tensor& y) const {
    return cast(y, is_complex(y.dtype()) ? dtype : real_dtype(dtype));
  }
};
Widened widened_matrices(std::string_view operation, const Tensor& x);
Widened widened_squares(std::string_view operation, const Tensor& x);
void check_square(std::string_view operation, const Tensor& x);

inline std::int64_t rows_of(const Tensor& x) { return x.shape()[x.ndim() - 2]; }
inline std::int64_t columns_of(const Tensor& x) { return x.shape().back(); }
inline std::int64_t shorter_side(const Tensor& x) { return std::min(rows_of(x), columns_of(x)); }
Shape batch_of_matrices(const Tensor& x);
/// Other matrices in the batch of `x`.
TensorType matrices_like(const Tensor& x, std::int64_t rows, std::int64_t columns);
TensorType real_row_like(const Tensor& x, std::int64_t columns);

inline Tensor first_rows(const Tensor& x, std::int64_t count) { return slice(x, x.ndim() - 2, 0, count); }
inline Tensor first_columns(const Tensor& x, std::int64_t count) { return slice(x, x.ndim() - 1, 0, count); }
inline Tensor adjoint(const Tensor& x) { return conj(matrix_transpose(x)); }
/// (x + x^H) / 2.
Tensor hermitian_part(const Tensor& x);
/// True on the diagonal of square matrices like `x`.
Tensor on_diagonal(const Tensor& x);
/// The tangent of a unitary `q` from that of its first columns. The others are not unique: they turn just
/// enough to stay orthogonal to the first.
Tensor completed_tangent(const Tensor& q, const Tensor& first_tangent);

}  // namespace jacana::ops
