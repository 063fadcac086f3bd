#include <fmt/core.h>

#include <Eigen/SparseCholesky>
#include <cmath>
#include <limits>

#include "jacana/error.hpp"
#include "runtime/solve/linear_model.hpp"

namespace jacana::solve {
namespace {

using Matrix = Eigen::SparseMatrix<double, Eigen::ColMajor, Index>;
/// The matrices come already ordered.
using Cholesky = Eigen::SimplicialLDLT<Matrix, Eigen::Upper, Eigen::NaturalOrdering<Index>>;
using Permutation = Eigen::PermutationMatrix<Eigen::Dynamic, Eigen::Dynamic, Index>;

/// J^T J for columns of unit length, with every diagonal entry present.
Matrix normal_matrix(const JacobianMatrix& jacobian) {
  const CsrStructure& structure = *jacobian.structure();
  constexpr Index longest_row = 20'000;
  for (Index row = 0; row < jacobian.rows(); ++row) {
    const Index length = structure.indptr[row + 1] - structure.indptr[row];
    if (length <= longest_row) continue;
    throw ValueError(fmt::format(
        "least_squares: residual {} depends on {} unknowns, and more than {} make the normal equations too "
        "dense for sparse=True. Split it, with new unknowns for its partial sums.",
        row, length, longest_row));
  }
  const Vector entries = jacobian.normalized();
  const Matrix flipped =
      Eigen::Map<const Matrix>(jacobian.columns(), jacobian.rows(), entries.size(), structure.indptr.data(),
                               structure.indices.data(), entries.data());
  Matrix diagonal(jacobian.columns(), jacobian.columns());
  diagonal.setIdentity();
  diagonal.coeffs().setZero();
  return Matrix(flipped * Matrix(flipped.transpose())) + diagonal;
}

/// The diagonal of the inverse. Takahashi's recurrence needs the inverse only where the factor has entries.
Vector inverse_diagonal(const Cholesky& cholesky) {
  const Matrix& factor = cholesky.matrixL().nestedExpression();
  const Index* starts = factor.outerIndexPtr();
  const Index* rows = factor.innerIndexPtr();
  const double* below = factor.valuePtr();
  Vector diagonal = cholesky.vectorD().cwiseInverse();
  Vector inverse = Vector::Zero(factor.nonZeros());
  // For each row, its latest entry. That is in the current column if it is before the column's end.
  std::vector<Index> entry_of(factor.rows(), factor.nonZeros());
  for (Index j = factor.cols() - 1; j >= 0; --j) {
    const Index end = starts[j + 1];
    for (Index p = starts[j]; p < end; ++p) entry_of[rows[p]] = p;
    for (Index p = starts[j]; p < end; ++p) {
      const Index k = rows[p];
      inverse[p] -= diagonal[k] * below[p];
      for (Index q = starts[k]; q < starts[k + 1]; ++q) {
        const Index shared = entry_of[rows[q]];
        if (shared >= end) continue;
        inverse[shared] -= inverse[q] * below[p];
        inverse[p] -= inverse[q] * below[shared];
      }
    }
    for (Index p = starts[j]; p < end; ++p) diagonal[j] -= below[p] * inverse[p];
  }
  return diagonal;
}

/// The normal equations always get a shift just above their rounding error, so that they can be factored when
/// they are singular. What changes much with that shift is what the data do not determine.
class SparseModel : public LinearModel {
 public:
  SparseModel(const JacobianMatrix& jacobian, const Vector& residuals, double precision)
      : LinearModel(jacobian, residuals),
        column_scales_(jacobian.column_scales()),
        shift_(std::max(precision, 64 * std::numeric_limits<double>::epsilon())) {
    const Matrix normal = normal_matrix(jacobian);
    Eigen::AMDOrdering<Index>()(normal, order_);
    normal_ = normal.twistedBy(Permutation(order_.inverse()));
    // Transposing sorts the entries of each column.
    normal_ = Matrix(normal_.transpose());
    negative_gradient_ = -ordered(gradient().cwiseQuotient(column_scales_));
    cholesky_.analyzePattern(normal_);
    while (!factor(Vector::Constant(column_scales_.size(), shift_)) && shift_ < 1) shift_ *= 16;
    pivots_ = cholesky_.vectorD();
    newton_ = cholesky_.solve(negative_gradient_);
  }

  Index rank() const override {
    if (rank_ >= 0) return rank_;
    // The determinant grows with the shift once for each missing dimension.
    factor(Vector::Constant(column_scales_.size(), shift_ratio * shift_));
    const double growth = cholesky_.vectorD().cwiseQuotient(pivots_).array().log().sum();
    return rank_ = std::clamp<Index>(column_scales_.size() - std::lround(growth / std::log(shift_ratio)), 0,
                                     column_scales_.size());
  }

  double projected_norm() const override { return std::sqrt(std::abs(negative_gradient_.dot(newton_))); }
  Vector gauss_newton_step() const override { return to_unknowns(newton_); }

  double predicted_gain(const Vector& step, double norm) const override {
    const Vector u = ordered(step.cwiseProduct(column_scales_) / norm);
    return u.dot((2 / norm * negative_gradient_) - (normal_ * u));
  }

  Vector sensitivities() const override {
    factor(Vector::Constant(column_scales_.size(), shift_ratio * shift_));
    const Vector stiffer = inverse_diagonal(cholesky_);
    factor(Vector::Constant(column_scales_.size(), shift_));
    const Vector variances = inverse_diagonal(cholesky_);
    constexpr double infinity = std::numeric_limits<double>::infinity();
    return to_unknowns((variances.array() > 2 * stiffer.array()).select(infinity, variances.cwiseSqrt()));
  }

 private:
  static constexpr double shift_ratio = 16;

  DampedStep damped_step(const Vector& scale, double damping) const override {
    const Vector weights = ordered(scale.cwiseQuotient(column_scales_));
    factor((damping * weights.array().square()) + shift_);
    const Vector u = cholesky_.solve(negative_gradient_);
    const Vector pull = weights.cwiseProduct(weights.cwiseProduct(u).stableNormalized());
    return {to_unknowns(u), pull.dot(Vector(cholesky_.solve(pull)))};
  }

  double scaled_gradient_norm(const Vector& scale) const override {
    return Vector(gradient().cwiseQuotient(scale)).stableNorm();
  }

  /// False unless the sum is positive definite.
  bool factor(const Vector& added_diagonal) const {
    Matrix shifted = normal_;
    shifted.diagonal() += added_diagonal;
    cholesky_.factorize(shifted);
    return cholesky_.info() == Eigen::Success && cholesky_.vectorD().minCoeff() > 0;
  }

  Vector ordered(const Vector& v) const { return order_.transpose() * v; }
  Vector to_unknowns(const Vector& u) const { return (order_ * u).cwiseQuotient(column_scales_); }

  Vector column_scales_;
  double shift_;
  Permutation order_;
  // These are scaled by the norms, and in the order that keeps the factor sparse.
  Matrix normal_;
  Vector negative_gradient_;
  Vector newton_;
  Vector pivots_;
  mutable Cholesky cholesky_;  ///< Room for whichever factorization is needed next.
  mutable Index rank_ = -1;
};

}  // namespace

std::unique_ptr<const LinearModel> sparse_model(const JacobianMatrix& jacobian, const Vector& residuals,
                                                double precision) {
  return std::make_unique<const SparseModel>(jacobian, residuals, precision);
}

}  // namespace jacana::solve
