// Eigenvalues and eigenvectors of matrices that need not be Hermitian.
#include "jacana/dtype_info.hpp"
#include "jacana/linalg.hpp"
#include "jacana/reduction.hpp"
#include "kernels/routines/linalg/eigenvalues.hpp"
#include "runtime/core/context.hpp"
#include "runtime/ops/linalg/matrices.hpp"
#include "runtime/primitives/reduce.hpp"

namespace jacana {
namespace {

using namespace ops;
using namespace trace;
using kernels::linalg::Derivatives;

/// The inputs and results are those of the kernel.
Tensors emit_eig(const Tensors& inputs, bool vectors, const Regularity& regularity);

/// NaN at the marks if `da` is not zero, and otherwise zero. Each factor of NaN comes before a sum, in either
/// mode, so that terms cannot cancel and hide it.
Tensor undefined_tangent(const Tensor& marks, const Tensor& da) {
  const auto nan_at = [](const Tensor& mask) {
    const Tensor part = where(mask, no_derivative(), literal(0, float64));
    return make_complex(part, part);
  };
  const Tensor change = weighted(da, nan_at(any(marks, {.axis = {-2, -1}, .keepdims = true})));
  return weighted(derivative_total(change, {da.ndim() - 2, da.ndim() - 1}), nan_at(marks));
}

struct Eig : MatrixPrimitive, HasPoles {
  explicit Eig(const Regularity& regularity) : MatrixPrimitive("eig", kernels::linalg::eig, regularity) {}

  /// Vectors that only this rule reads need no poles: the values have them already, and a zero cotangent of a
  /// repeated value must drop its vector from the second derivative of the others.
  static Tensors all_results(const Equation& at) {
    return at.outputs.size() > 1 ? at.outputs : emit_eig(at.inputs, true, within_members);
  }
  static Tensor lacks_value_tangent(const Tensors& y) {
    return ~(y[3] < literal(static_cast<double>(Derivatives::none), float64));
  }
  static Tensor lacks_vector_tangent(const Tensors& y) {
    return y[3] != literal(static_cast<double>(Derivatives::all), float64);
  }

  /// The diagonal of P = L^H dA V moves the values, and the rest, over the gaps, mixes the vectors. Their
  /// lengths and phases drift, so this holds only for a function that does not depend on those.
  Tensors jvp(const Equation& at, const Tensors& dx) const override {
    const Tensors y = all_results(at);
    const Tensor& right = y[1];
    const Tensor& left = y[2];
    const Tensor da = cast(dx[0], complex128);
    const Tensor moved = derivative_matmul(da, right);
    const Tensor values = derivative_sum(derivative_total(weighted(moved, conj(left)), {da.ndim() - 2}),
                                         undefined_tangent(lacks_value_tangent(y), da));
    if (at.outputs.size() == 1) return {values};

    const Tensor lacking = lacks_vector_tangent(y);
    const Tensor unused = on_diagonal(da) | (lacking & matrix_transpose(lacking));
    const Tensor gaps = where(unused, literal_like(1, da), y[0] - matrix_transpose(y[0]));
    const Tensor mixing = weighted(derivative_matmul(adjoint(left), moved),
                                   where(unused, literal_like(0, da), reciprocal(gaps)));
    const Tensor undefined = undefined_tangent(broadcast(lacking, da.shape()), da);
    return {values,
            derivative_sum(derivative_matmul(right, mixing), undefined),
            derivative_sum(-derivative_matmul(left, adjoint(mixing)), undefined),
            {}};
  }

  Tensors poles(const Equation& at) const override {
    const Tensors y = all_results(at);
    return head(Tensors{lacks_value_tangent(y), lacks_vector_tangent(y), lacks_vector_tangent(y), {}},
                at.outputs.size());
  }
};

Tensors emit_eig(const Tensors& inputs, bool vectors, const Regularity& regularity) {
  const TensorType row = real_row_like(inputs[0], columns_of(inputs[0]));
  const TensorType square{complex128, inputs[0].shape()};
  return emit(std::make_shared<const Eig>(regularity), inputs,
              head(Types{{complex128, row.shape}, square, square, row}, vectors ? 4 : 1));
}

Tensors emit_eig(const Widened& a, bool vectors) {
  const Tensor epsilon = broadcast(literal(finfo(a.dtype).eps, float64), real_row_like(a.value, 1).shape);
  return emit_eig(Tensors{a.value, epsilon}, vectors, jumps_in_members);
}

Tensor narrowed_complex(const Widened& a, const Tensor& y) {
  return cast(y, result_type(a.dtype, complex64));
}

/// Columns of length 1, whose first large element is positive. Taking the very largest would make the phase
/// jump at common matrices such as rotations, whose vectors have elements of equal size.
Tensor normalised_columns(const Tensor& v) {
  if (v.size() == 0) return v;
  const Tensor sizes = abs(stop_gradient(v));
  const Tensor large = sizes >= 0.9 * max(sizes, {.axis = -2, .keepdims = true});
  const Tensor is_pivot =
      iota_along(v.ndim() - 2, v.ndim(), rows_of(v)) == argmax(large, {.axis = -2, .keepdims = true});
  const Tensor pivot = sum(where(is_pivot, v, literal_like(0, v)), {.axis = -2, .keepdims = true});
  const Tensor turned = where(is_pivot, cast(abs(pivot), complex128), v * conj(sign(pivot)));
  return turned * reciprocal(linalg::vector_norm(v, {.axis = -2, .keepdims = true}));
}

}  // namespace

linalg::EigResult linalg::eig(const Tensor& x) {
  const Within within("eig");
  const Widened a = widened_squares("eig", x);
  const Tensors y = emit_eig(a, true);
  return {narrowed_complex(a, squeeze(y[0], {-2})), narrowed_complex(a, normalised_columns(y[1]))};
}

Tensor linalg::eigvals(const Tensor& x) {
  const Within within("eigvals");
  const Widened a = widened_squares("eigvals", x);
  return narrowed_complex(a, squeeze(emit_eig(a, false)[0], {-2}));
}

}  // namespace jacana
