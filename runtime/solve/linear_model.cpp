#include "runtime/solve/linear_model.hpp"

#include <Eigen/QR>
#include <algorithm>
#include <cmath>
#include <limits>

namespace jacana::solve {
namespace {

using Eigen::Index;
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

}  // namespace

LinearModel::LinearModel(const Eigen::Ref<const RowMajorMatrix>& jacobian, const Vector& residuals,
                         double precision)
    : norms_(jacobian.cols()),
      influences_(jacobian.cols()),
      gradient_(jacobian.cols()),
      precision_(precision) {
  MatrixXd scaled = jacobian;
  for (Index j = 0; j < scaled.cols(); ++j) {
    gradient_[j] = scaled.col(j).dot(residuals);
    influences_[j] = scaled.col(j).stableNorm();
    norms_[j] = influences_[j] >= std::numeric_limits<double>::min() ? influences_[j] : 1;
    scaled.col(j) /= norms_[j];
  }
  const Factorization qr(scaled);
  pivots_ = qr.colsPermutation();
  projected_ = project(qr, residuals);
  triangle_ = qr.matrixQR().topRows(projected_.size()).triangularView<Eigen::Upper>();
  const double noise = 8 * precision * std::sqrt(static_cast<double>(scaled.cols()));
  while (rank_ < triangle_.rows() && std::abs(triangle_(rank_, rank_)) > noise) ++rank_;
}

Vector LinearModel::to_unknowns(const Vector& pivoted) const {
  return (pivots_ * pivoted).cwiseQuotient(norms_);
}

Vector LinearModel::gauss_newton_step() const {
  Vector step = Vector::Zero(norms_.size());
  step.head(rank_) = back_substitute(triangle_, -projected_.head(rank_));
  return to_unknowns(step);
}

Vector LinearModel::bounded_step(const Vector& scale, double radius, double& damping) const {
  constexpr double slack = 0.1;
  constexpr int most_tries = 30;
  Vector step = gauss_newton_step();
  if (scale.cwiseProduct(step).stableNorm() <= (1 + slack) * radius) return step;

  // In u = scale * p the damping is a multiple of the identity. It is found by Newton's method on 1 / |u|,
  // which is nearly linear in it (Moré, 1978), inside a bracket.
  const Index rows = triangle_.rows();
  const Index columns = triangle_.cols();
  const Vector shrink = pivots_.transpose() * Vector(norms_.cwiseQuotient(scale));
  MatrixXd stacked = MatrixXd::Zero(rows + columns, columns);
  stacked.topRows(rows) = triangle_ * shrink.asDiagonal();
  Vector right = Vector::Zero(rows + columns);
  right.head(rows) = -projected_;
  double low = 0;
  double high = stacked.topRows(rows).transpose().lazyProduct(projected_).eval().stableNorm() / radius;
  for (int tries = 0; tries < most_tries; ++tries) {
    if (!(damping > low && damping < high)) damping = std::max(1e-3 * high, std::sqrt(low) * std::sqrt(high));
    stacked.bottomRows(columns).diagonal().setConstant(std::sqrt(damping));
    const Factorization qr(stacked);
    const Vector u = back_substitute(qr.matrixQR(), project(qr, right));
    step = to_unknowns(shrink.cwiseProduct(qr.colsPermutation() * u));
    const double length = u.stableNorm();
    if (std::abs(length - radius) <= slack * radius) break;
    (length > radius ? low : high) = damping;
    damping += (length - radius) / radius / forward_substitute(qr.matrixQR(), u / length).squaredNorm();
  }
  return step;
}

double LinearModel::predicted_gain(const Vector& step, double norm) const {
  const Vector pivoted = pivots_.transpose() * Vector(step.cwiseProduct(norms_) / norm);
  const Vector change = triangle_.lazyProduct(pivoted);
  return -change.dot(2 * projected_ / norm + change);
}

Vector LinearModel::sensitivities() const {
  Vector pivoted = Vector::Constant(norms_.size(), std::numeric_limits<double>::infinity());
  for (Index i = 0; i < rank_; ++i)
    pivoted[i] = forward_substitute(triangle_, Vector::Unit(rank_, i)).stableNorm();
  // A column beyond the rank is a mixture of earlier ones, whose unknowns can all trade against its own.
  for (Index j = rank_; j < triangle_.cols(); ++j) {
    const Vector mixture = back_substitute(triangle_, triangle_.col(j).head(rank_));
    for (Index i = 0; i < rank_; ++i) {
      if (std::abs(mixture[i]) > std::sqrt(precision_)) pivoted[i] = std::numeric_limits<double>::infinity();
    }
  }
  return to_unknowns(pivoted);
}

}  // namespace jacana::solve
