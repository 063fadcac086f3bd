#pragma once

#include <variant>

#include "jacana/axes.hpp"
#include "jacana/manipulation.hpp"
#include "jacana/products.hpp"

/// Matrices lie on the last two axes, and the others are a batch. Factorisations work in double precision and
/// round once; integers become float64. No value makes them throw: one that has no answer gives NaN.
namespace jacana::linalg {

using jacana::matmul;
using jacana::matrix_transpose;
using jacana::tensordot;
using jacana::vecdot;

/// X with `a` X = `b`, where `b` is one vector or a batch of matrices. NaN if elimination meets a zero pivot.
Tensor solve(const Tensor& a, const Tensor& b);
Tensor inv(const Tensor& x);
/// A negative power inverts first.
Tensor matrix_power(const Tensor& x, std::int64_t n);

/// Its derivatives hold at singular matrices too.
Tensor det(const Tensor& x);

struct SlogdetResult {
  Tensor sign;
  Tensor logabsdet;
};
/// A singular matrix gives 0 and -inf.
SlogdetResult slogdet(const Tensor& x);

struct CholeskyOptions {
  bool upper = false;
};
/// L with L L^H = (x + x^H) / 2, or L^H. NaN unless that is positive definite.
Tensor cholesky(const Tensor& x, const CholeskyOptions& options = {});

struct QrOptions {
  std::string mode = "reduced";  ///< Or "complete", for a square Q.
};
struct QrResult {
  Tensor q;
  Tensor r;
};
QrResult qr(const Tensor& x, const QrOptions& options = {});

struct EighResult {
  Tensor eigenvalues;   ///< Ascending.
  Tensor eigenvectors;  ///< In columns.
};
/// Of (x + x^H) / 2.
EighResult eigh(const Tensor& x);
Tensor eigvalsh(const Tensor& x);

struct SvdOptions {
  bool full_matrices = true;
};
struct SvdResult {
  Tensor u;
  Tensor s;  ///< Descending.
  Tensor vh;
};
SvdResult svd(const Tensor& x, const SvdOptions& options = {});
Tensor svdvals(const Tensor& x);

struct RankOptions {
  /// Singular values up to this share of the largest count as zero. It broadcasts against the batch. By
  /// default, the dtype's epsilon times the longer side, up to 2^-17; in half precision, the epsilon itself.
  std::optional<Tensor> rtol;
};
/// Its derivatives are those of the truncated inverse: the values that count as zero go on doing so.
Tensor pinv(const Tensor& x, const RankOptions& options = {});
Tensor matrix_rank(const Tensor& x, const RankOptions& options = {});

struct VectorNormOptions {
  Axes axis;
  bool keepdims = false;
  double ord = 2;  ///< Any number or infinity. 0 counts the elements that are not zero.
};
/// Norms overflow or underflow only if the result does, and have slope 0 at 0.
Tensor vector_norm(const Tensor& x, const VectorNormOptions& options = {});

struct MatrixNormOptions {
  bool keepdims = false;
  std::variant<std::string, double> ord = "fro";  ///< Or "nuc", or 1, 2 or infinity with either sign.
};
Tensor matrix_norm(const Tensor& x, const MatrixNormOptions& options = {});

struct DiagonalOptions {
  std::int64_t offset = 0;  ///< Positive is above the main diagonal.
};
Tensor diagonal(const Tensor& x, const DiagonalOptions& options = {});

struct TraceOptions {
  std::int64_t offset = 0;
  std::optional<DType> dtype;  ///< As for `sum`.
};
Tensor trace(const Tensor& x, const TraceOptions& options = {});

/// Of vectors with three elements. The other axes broadcast.
Tensor cross(const Tensor& a, const Tensor& b, const VectorAxis& options = {});
Tensor outer(const Tensor& a, const Tensor& b);

}  // namespace jacana::linalg
