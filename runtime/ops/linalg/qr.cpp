#include <fmt/core.h>

#include "jacana/creation.hpp"
#include "jacana/linalg.hpp"
#include "kernels/linalg/orthogonal.hpp"
#include "runtime/ops/linalg/solve.hpp"

namespace jacana {
namespace {

using namespace ops;
using namespace trace;

struct Qr : MatrixPrimitive {
  Qr() : MatrixPrimitive("qr", kernels::linalg::qr) {}

  /// On the leading columns, Q^H dA R^-1 is the sum of Q^H dQ, which is skew-Hermitian, and dR R^-1, which is
  /// an upper triangle with a real diagonal.
  Tensors jvp(const Equation& at, const Tensors& dx) const override {
    const std::int64_t k = shorter_side(dx[0]);
    const Tensor q = first_columns(at.outputs[0], k);
    const Tensor r = first_rows(at.outputs[1], k);
    const Tensor scaled =
        adjoint(solved_lower(adjoint(first_columns(r, k)), adjoint(first_columns(dx[0], k))));
    const Tensor sum = derivative_matmul(adjoint(q), scaled);
    const Tensor below = tril(sum, -1);
    Tensor turn = below - adjoint(below);
    if (is_complex(q.dtype()))
      turn = where(on_diagonal(q), make_complex(literal(0, float64), imag(sum)), turn);
    const Tensor dq =
        rows_of(q) == k ? derivative_matmul(q, turn) : scaled + derivative_matmul(q, turn - sum);
    const Tensor dr = triu(derivative_matmul(adjoint(q), dx[0]) - derivative_matmul(turn, r));
    return {completed_tangent(at.outputs[0], dq), embedded(dr, dr.ndim() - 2, 0, rows_of(at.outputs[1]))};
  }
};

}  // namespace

linalg::QrResult linalg::qr(const Tensor& x, const QrOptions& options) {
  if (options.mode != "reduced" && options.mode != "complete") {
    throw ValueError(fmt::format(R"(qr: mode is "{}". Use "reduced" or "complete".)", options.mode));
  }
  const Widened a = widened_matrices("qr", x);
  const std::int64_t inner = options.mode == "complete" ? rows_of(x) : shorter_side(x);
  const Tensors y =
      emit(std::make_shared<const Qr>(), {a.value},
           {matrices_like(a.value, rows_of(x), inner), matrices_like(a.value, inner, columns_of(x))});
  return {a.narrowed(y[0]), a.narrowed(y[1])};
}

}  // namespace jacana
