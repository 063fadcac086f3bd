// Eigenvalues, singular values, and what is made from them.
#include "jacana/dtype_info.hpp"
#include "jacana/linalg.hpp"
#include "jacana/reduction.hpp"
#include "kernels/linalg/orthogonal.hpp"
#include "runtime/ops/linalg/matrices.hpp"
#include "runtime/ops/reduce.hpp"
#include "runtime/tensor/checks.hpp"
#include "runtime/trace/context.hpp"

namespace jacana {
namespace {

using namespace ops;
using namespace trace;

Tensors eigensystem(const Tensor& a);
Tensors singular_system(const Tensor& a, bool full);

/// The diagonal of `left`^H `moved`, as a real row.
Tensor values_tangent(const Tensor& left, const Tensor& moved) {
  return derivative_total(real(derivative_product(moved, conj(left))), {moved.ndim() - 2});
}

/// `x` over real `divisors`. Where those are zero it stays zero if it is.
Tensor over(const Tensor& x, const Tensor& divisors) {
  return derivative_product(x, cast(reciprocal(divisors), x.dtype()));
}

/// The same, and zero on the diagonal.
Tensor off_diagonal_over(const Tensor& x, const Tensor& divisors) {
  const Tensor weights = where(on_diagonal(x), literal(0, float64), reciprocal(divisors));
  return derivative_product(x, cast(weights, x.dtype()));
}

/// Results: a row of values, and optionally the vectors.
struct Eigh : MatrixPrimitive {
  Eigh() : MatrixPrimitive("eigh", kernels::linalg::eigh) {}

  Tensors jvp(const Equation& at, const Tensors& dx) const override {
    const bool vectors = at.outputs.size() > 1;
    const Tensor v = vectors ? at.outputs[1] : eigensystem(at.inputs[0])[1];
    // The real part of v^H dA v does not see the part of dA that is not Hermitian.
    if (!vectors) return {values_tangent(v, derivative_matmul(dx[0], v))};
    const Tensor& w = at.outputs[0];
    const Tensor moved = derivative_matmul(hermitian_part(dx[0]), v);
    const Tensor turn = off_diagonal_over(derivative_matmul(adjoint(v), moved), w - matrix_transpose(w));
    return {values_tangent(v, moved), derivative_matmul(v, turn)};
  }
};

Tensors eigensystem(const Tensor& a) {
  return emit(std::make_shared<const Eigh>(), {a}, {real_row_like(a, rows_of(a)), type_of(a)});
}

/// Results: a row of values, and optionally U and V.
struct Svd : MatrixPrimitive {
  Svd() : MatrixPrimitive("svd", kernels::linalg::svd) {}

  /// With P = U^H dA V, the Hermitian part of P turns U and V together, and the rest turns them apart.
  Tensors jvp(const Equation& at, const Tensors& dx) const override {
    const bool vectors = at.outputs.size() > 1;
    const Tensors system = vectors ? at.outputs : singular_system(at.inputs[0], false);
    const Tensor& s = system[0];
    const Tensor u = first_columns(system[1], columns_of(s));
    const Tensor v = first_columns(system[2], columns_of(s));
    const Tensor moved = derivative_matmul(dx[0], v);
    if (!vectors) return {values_tangent(u, moved)};

    const Tensor p = derivative_matmul(adjoint(u), moved);
    const Tensor hermitian = hermitian_part(p);
    const Tensor together = off_diagonal_over(hermitian, s - matrix_transpose(s));
    const Tensor apart =
        (is_complex(p.dtype()) ? over : off_diagonal_over)(p - hermitian, s + matrix_transpose(s));
    Tensor du = derivative_matmul(u, together + apart);
    Tensor dv = derivative_matmul(v, together - apart);
    // On the longer side, the vectors also leave their span.
    if (rows_of(u) > rows_of(v)) du = du + over(moved - derivative_matmul(u, p), s);
    if (rows_of(v) > rows_of(u)) {
      dv = dv + over(derivative_matmul(adjoint(dx[0]), u) - derivative_matmul(v, adjoint(p)), s);
    }
    return {values_tangent(u, moved), completed_tangent(system[1], du), completed_tangent(system[2], dv)};
  }
};

Tensors singular_system(const Tensor& a, bool full) {
  const std::int64_t k = shorter_side(a);
  return emit(std::make_shared<const Svd>(), {a},
              {real_row_like(a, k), matrices_like(a, rows_of(a), full ? rows_of(a) : k),
               matrices_like(a, columns_of(a), full ? columns_of(a) : k)});
}

Tensor singular_values(const Tensor& a) { return emit(Svd(), {a}, real_row_like(a, shorter_side(a))); }

Tensor as_vectors(const Tensor& rows) { return squeeze(rows, {-2}); }

/// For each matrix, a factor that keeps its largest singular value from overflowing.
Tensor safe_scale(const Tensor& a) {
  const Tensor huge = any(abs(a) > literal(0x1p960, float64), {.axis = {-2, -1}, .keepdims = true});
  return where(huge, literal(0x1p-64, float64), literal(1, float64));
}

/// The singular values of `a` up to this count as zero.
Tensor cutoff(std::string_view operation, const Widened& a, const Tensor& s,
              const linalg::RankOptions& options) {
  const auto longer_side = static_cast<double>(std::max(rows_of(a.value), columns_of(a.value)));
  const Tensor rtol = options.rtol.value_or(literal(longer_side * finfo(a.dtype).eps, float64));
  common_shape(operation, batch_of_matrices(s), rtol.shape());
  const Tensor shares = cast(stop_gradient(promote(operation, Domain::floating, {rtol})[0]), float64);
  return first_columns(s, std::min<std::int64_t>(columns_of(s), 1)) *
         reshaped(shares, joined(rtol.shape(), Shape{1, 1}));
}

/// Golub and Pereyra's formula, which unlike the SVD's holds at equal singular values. No product in it is
/// square on the longer side.
Tensor pinv_tangent(const Tensor& a, const Tensor& p, const Tensor& da, double /*parameter*/) {
  if (rows_of(a) < columns_of(a)) return adjoint(pinv_tangent(adjoint(a), adjoint(p), adjoint(da), 0));
  const auto times = derivative_matmul;
  const Tensor p_da = times(p, da);
  // dA^H (I - A P), and (I - P A) dA^H P^H.
  const Tensor out_of_range = adjoint(da) - times(times(adjoint(da), a), p);
  const Tensor into_kernel = adjoint(p_da) - times(matmul(p, a), adjoint(p_da));
  return times(into_kernel - p_da, p) + times(matmul(p, adjoint(p)), out_of_range);
}

}  // namespace

linalg::EighResult linalg::eigh(const Tensor& x) {
  const Widened a = widened_squares("eigh", x);
  const Tensors y = eigensystem(a.value);
  return {a.narrowed(as_vectors(y[0])), a.narrowed(y[1])};
}

Tensor linalg::eigvalsh(const Tensor& x) {
  const trace::Within within("eigvalsh");
  const Widened a = widened_squares("eigvalsh", x);
  return a.narrowed(as_vectors(emit(Eigh(), {a.value}, real_row_like(a.value, rows_of(x)))));
}

linalg::SvdResult linalg::svd(const Tensor& x, const SvdOptions& options) {
  const Widened a = widened_matrices("svd", x);
  const Tensors y = singular_system(a.value, options.full_matrices);
  return {a.narrowed(y[1]), a.narrowed(as_vectors(y[0])), a.narrowed(adjoint(y[2]))};
}

Tensor linalg::svdvals(const Tensor& x) {
  const trace::Within within("svdvals");
  const Widened a = widened_matrices("svdvals", x);
  return a.narrowed(as_vectors(singular_values(a.value)));
}

Tensor linalg::pinv(const Tensor& x, const RankOptions& options) {
  const trace::Within within("pinv");
  const Widened a = widened_matrices("pinv", x);
  const Tensor scale = safe_scale(a.value);
  const Tensors system = singular_system(stop_gradient(a.value) * scale, false);
  const Tensor& s = system[0];
  const Tensor weights = where(s <= cutoff("pinv", a, s, options), literal(0, float64), scale / s);
  const Tensor value = matmul(system[2] * weights, adjoint(system[1]));
  const Tensor source = broadcast(a.value, matrices_like(value, rows_of(x), columns_of(x)).shape);
  return a.narrowed(with_rule("pinv", source, value, pinv_tangent));
}

Tensor linalg::matrix_rank(const Tensor& x, const RankOptions& options) {
  const Widened a = widened_matrices("matrix_rank", x);
  const Tensor s = singular_values(stop_gradient(a.value) * safe_scale(a.value));
  return count_nonzero(s > cutoff("matrix_rank", a, s, options), {.axis = {-2, -1}});
}

}  // namespace jacana
