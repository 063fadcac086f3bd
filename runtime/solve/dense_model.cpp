#include <Eigen/QR>
#include <cmath>
#include <limits>

#include "runtime/solve/linear_model.hpp"

namespace jacana::solve {
namespace {

using Eigen::MatrixXd;

using Factorization = Eigen::ColPivHouseholderQR<MatrixXd>;

/// Solves with the upper triangle in the leading corner of `matrix`.
Vector back_substitute(const MatrixXd& matrix, Vector right) {
  for (Index i = right.size() - 1; i >= 0; --i) {
    right[i] /= matrix(i, i);
    right.head(i) -= right[i] * matrix.col(i).head(i);
  }
  return right;
}

/// Solves with the transpose of that triangle.
Vector forward_substitute(const MatrixXd& matrix, Vector right) {
  for (Index i = 0; i < right.size(); ++i)
    right[i] = (right[i] - matrix.col(i).head(i).dot(right.head(i))) / matrix(i, i);
  return right;
}

/// The leading rows of Q^T v, one for each reflection.
Vector project(const Factorization& qr, Vector v) {
  const Index count = qr.hCoeffs().size();
  for (Index k = 0; k < count; ++k) {
    const auto below = qr.matrixQR().col(k).tail(v.size() - k - 1);
    const double weight = qr.hCoeffs()[k] * (v[k] + below.dot(v.tail(below.size())));
    v[k] -= weight;
    v.tail(below.size()) -= weight * below;
  }
  return v.head(count);
}

class DenseModel : public LinearModel {
 public:
  DenseModel(const JacobianMatrix& jacobian, const Vector& residuals, double precision, bool has_outliers)
      : LinearModel(jacobian, residuals), column_scales_(jacobian.column_scales()), precision_(precision) {
    // A reflection spreads the rounding error of its pivot row's residual, so rows of zeros take that place.
    const Index padding = has_outliers ? jacobian.columns() : 0;
    MatrixXd matrix(padding + jacobian.rows(), jacobian.columns());
    matrix.topRows(padding).setZero();
    matrix.bottomRows(jacobian.rows()) =
        Eigen::Map<const RowMajorMatrix>(jacobian.normalized().data(), jacobian.rows(), jacobian.columns());
    Vector right = Vector::Zero(matrix.rows());
    right.tail(residuals.size()) = residuals;
    const Factorization qr(matrix);
    pivots_ = qr.colsPermutation();
    projected_ = project(qr, std::move(right));
    triangle_ = qr.matrixQR().topRows(projected_.size()).triangularView<Eigen::Upper>();
    const double noise = 8 * precision * std::sqrt(static_cast<double>(jacobian.columns()));
    while (rank_ < triangle_.rows() && std::abs(triangle_(rank_, rank_)) > noise) ++rank_;
  }

  Index rank() const override { return rank_; }
  double projected_norm() const override { return projected_.head(rank_).stableNorm(); }

  /// Unknowns beyond the rank stay where they are.
  Vector gauss_newton_step() const override {
    Vector step = Vector::Zero(column_scales_.size());
    step.head(rank_) = back_substitute(triangle_, -projected_.head(rank_));
    return to_unknowns(step);
  }

  double predicted_gain(const Vector& step, double norm) const override {
    const Vector pivoted = pivots_.transpose() * Vector(step.cwiseProduct(column_scales_) / norm);
    const Vector change = triangle_.lazyProduct(pivoted);
    return -change.dot(2 * projected_ / norm + change);
  }

  Vector sensitivities() const override {
    Vector pivoted = Vector::Constant(column_scales_.size(), std::numeric_limits<double>::infinity());
    for (Index i = 0; i < rank_; ++i)
      pivoted[i] = forward_substitute(triangle_, Vector::Unit(rank_, i)).stableNorm();
    // A column beyond the rank is a mixture of earlier ones, whose unknowns can all trade against its own.
    for (Index j = rank_; j < triangle_.cols(); ++j) {
      const Vector mixture = back_substitute(triangle_, triangle_.col(j).head(rank_));
      for (Index i = 0; i < rank_; ++i) {
        if (std::abs(mixture[i]) > std::sqrt(precision_))
          pivoted[i] = std::numeric_limits<double>::infinity();
      }
    }
    return to_unknowns(pivoted);
  }

 private:
  DampedStep damped_step(const Vector& scale, double damping) const override {
    // In u = scale * p the damping is a multiple of the identity.
    const Index rows = triangle_.rows();
    const Index columns = triangle_.cols();
    const Vector shrink = shrinkage(scale);
    MatrixXd stacked = MatrixXd::Zero(rows + columns, columns);
    stacked.topRows(rows) = triangle_ * shrink.asDiagonal();
    stacked.bottomRows(columns).diagonal().setConstant(std::sqrt(damping));
    Vector right = Vector::Zero(rows + columns);
    right.head(rows) = -projected_;
    const Factorization qr(stacked);
    const Vector u = back_substitute(qr.matrixQR(), project(qr, right));
    return {to_unknowns(shrink.cwiseProduct(qr.colsPermutation() * u)),
            forward_substitute(qr.matrixQR(), u / u.stableNorm()).squaredNorm()};
  }

  double scaled_gradient_norm(const Vector& scale) const override {
    return Vector(shrinkage(scale).cwiseProduct(triangle_.transpose().lazyProduct(projected_))).stableNorm();
  }

  Vector shrinkage(const Vector& scale) const {
    return pivots_.transpose() * Vector(column_scales_.cwiseQuotient(scale));
  }

  /// From the coordinates of the triangle, which are scaled and pivoted.
  Vector to_unknowns(const Vector& pivoted) const {
    return (pivots_ * pivoted).cwiseQuotient(column_scales_);
  }

  Vector column_scales_;
  Eigen::PermutationMatrix<Eigen::Dynamic> pivots_;
  MatrixXd triangle_;
  Vector projected_;  ///< The leading rows of Q^T r.
  Index rank_ = 0;
  double precision_;
};

}  // namespace

std::unique_ptr<const LinearModel> dense_model(const JacobianMatrix& jacobian, const Vector& residuals,
                                               double precision, bool has_outliers) {
  return std::make_unique<const DenseModel>(jacobian, residuals, precision, has_outliers);
}

}  // namespace jacana::solve
