#pragma once

#include "runtime/ops/linalg/matrices.hpp"

/// The results of `eigh` and `svd`, and their derivatives.
///
/// Values that are equal up to rounding are tied, and a singular value that is zero up to rounding is tied
/// with its own negative. Tied values share their slopes. Their vectors jump as soon as a change splits the
/// tie, so such a change gives them the tangent NaN.
namespace jacana::ops {

/// A = left diag(values) right^H.
struct Spectrum {
  Tensor matrix;
  Tensor values;  ///< A row.
  Tensor left;
  Tensor right;
  bool hermitian = false;  ///< It is that of the Hermitian part, and `left` is `right`.
  DType dtype = float64;   ///< What the matrix was rounded to.
};

Tensor values_tangent(const Spectrum& spectrum, const Tensor& da);
/// Of `left` and of `right`.
Tensors vectors_tangent(const Spectrum& spectrum, const Tensor& da);
/// For `left` and for `right`, a row that marks the vectors whose tangents may be NaN.
Tensors jumping_vectors(const Spectrum& spectrum);

/// As a row.
Tensor singular_values(const Widened& a);
/// A row of values, U and V.
Tensors singular_system(const Widened& a, bool full = false);

}  // namespace jacana::ops
