#pragma once

#include <Eigen/Core>

namespace jacana::solve {

using Vector = Eigen::VectorXd;
using RowMajorMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// The model |r + J p| of the residuals near a point, reduced by QR to a triangle, so that trying a step
/// costs nothing per residual. J is never multiplied by itself, which would square its condition number.
class LinearModel {
 public:
  /// `precision` is the relative rounding error of the entries, which sets the rank.
  LinearModel(const Eigen::Ref<const RowMajorMatrix>& jacobian, const Vector& residuals, double precision);

  /// Of the Jacobian, with 1 in the place of 0.
  const Vector& column_norms() const { return norms_; }
  /// The same norms, with their zeros.
  const Vector& influences() const { return influences_; }
  const Vector& gradient() const { return gradient_; }
  Eigen::Index rank() const { return rank_; }
  /// The norm of the part of the residuals that a step can remove.
  double removable() const { return projected_.head(rank_).stableNorm(); }

  /// The minimum of the model. Unknowns beyond the rank stay where they are.
  Vector gauss_newton_step() const;
  /// The minimum with |scale * p| at most about `radius`. `damping` carries a guess from call to call.
  Vector bounded_step(const Vector& scale, double radius, double& damping) const;
  /// (|r|^2 - |r + J p|^2) / norm^2.
  double predicted_gain(const Vector& step, double norm) const;
  /// The square roots of the diagonal of (J^T J)^-1; infinite for an unknown that J does not determine.
  Vector sensitivities() const;

 private:
  /// From the coordinates of the triangle, which are scaled and pivoted.
  Vector to_unknowns(const Vector& pivoted) const;

  Vector norms_;
  Vector influences_;
  Vector gradient_;
  Eigen::PermutationMatrix<Eigen::Dynamic> pivots_;
  Eigen::MatrixXd triangle_;
  Vector projected_;  ///< The leading rows of Q^T r.
  Eigen::Index rank_ = 0;
  double precision_;
};

}  // namespace jacana::solve
