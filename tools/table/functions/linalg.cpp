#include "jacana/linalg.hpp"

#include "tools/table/entry.hpp"

namespace jacana::tools {
namespace {

Value slogdet(const Tensor& x) {
  const auto [sign, logabsdet] = linalg::slogdet(x);
  return record_of("SlogdetResult", {{"sign", sign}, {"logabsdet", logabsdet}});
}

Value qr(const Tensor& x, const linalg::QrOptions& options) {
  const auto [q, r] = linalg::qr(x, options);
  return record_of("QRResult", {{"Q", q}, {"R", r}});
}

Value eigh(const Tensor& x) {
  const auto [values, vectors] = linalg::eigh(x);
  return record_of("EighResult", {{"eigenvalues", values}, {"eigenvectors", vectors}});
}

Value svd(const Tensor& x, const linalg::SvdOptions& options) {
  const auto [u, s, vh] = linalg::svd(x, options);
  return record_of("SVDResult", {{"U", u}, {"S", s}, {"Vh", vh}});
}

Tensor matrix_norm(const Tensor& x, bool keepdims, const Value& ord) {
  if (const auto* name = ord.get<std::string>()) return linalg::matrix_norm(x, {keepdims, *name});
  return linalg::matrix_norm(x, {keepdims, read_as<double>(ord, "matrix_norm", "ord")});
}

}  // namespace

Entries linalg_functions() {
  return {
      {"linalg.solve(x1, x2, /)", linalg::solve, "X with x1 @ X = x2. NaN for a singular matrix."},
      {"linalg.inv(x, /)", linalg::inv, "The inverse. NaN for a singular matrix."},
      {"linalg.matrix_power(x, n, /)", linalg::matrix_power, "A whole power of a matrix."},
      {"linalg.det(x, /)", linalg::det, "The determinant. Its derivatives hold at singular matrices too."},
      {"linalg.slogdet(x, /)", slogdet, "(sign, logabsdet) of the determinant."},
      {"linalg.cholesky(x, /, *, upper=False)", linalg::cholesky,
       "The triangular factor of the Hermitian part of x. NaN unless that is positive definite."},
      {"linalg.qr(x, /, mode='reduced')", qr, "(Q, R). mode='complete' makes Q square."},
      {"linalg.eigh(x, /)", eigh, "(eigenvalues, eigenvectors) of the Hermitian part of x, ascending."},
      {"linalg.eigvalsh(x, /)", linalg::eigvalsh, "The eigenvalues of the Hermitian part of x, ascending."},
      {"linalg.svd(x, /, full_matrices=True)", svd, "(U, S, Vh), with the singular values descending."},
      {"linalg.svdvals(x, /)", linalg::svdvals, "The singular values, descending."},
      {"linalg.pinv(x, /, *, rtol=None)", linalg::pinv, "The pseudo-inverse."},
      {"linalg.matrix_rank(x, /, *, rtol=None)", linalg::matrix_rank,
       "How many singular values are above rtol times the largest."},
      {"linalg.vector_norm(x, /, *, axis=None, keepdims=False, ord=2)", linalg::vector_norm,
       "The norm over axes, with no early overflow or underflow, and slope 0 at 0."},
      {"linalg.matrix_norm(x, /, *, keepdims=False, ord='fro')", matrix_norm,
       "The norm of each matrix: 'fro', 'nuc', or 1, 2 or inf with either sign."},
      {"linalg.diagonal(x, /, *, offset=0)", linalg::diagonal, "A diagonal of each matrix."},
      {"linalg.trace(x, /, *, offset=0, dtype=None)", linalg::trace, "The sum of a diagonal of each matrix."},
      {"linalg.cross(x1, x2, /, *, axis=-1)", linalg::cross, "The cross product of vectors of 3 elements."},
      {"linalg.outer(x1, x2, /)", linalg::outer, "The outer product of two vectors."},
  };
}

}  // namespace jacana::tools
