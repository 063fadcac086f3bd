#pragma once

#include "runtime/solve/jacobian_matrix.hpp"

namespace jacana::solve {

/// The model |r + J p| of the residuals near a point, factored so that steps p can be tried.
class LinearModel {
 public:
  virtual ~LinearModel() = default;

  const Vector& gradient() const { return gradient_; }
  virtual Index rank() const = 0;
  /// The norm of the residuals' projection on the columns of J, which is the part that a step can remove.
  virtual double projected_norm() const = 0;

  /// A minimum of the model.
  virtual Vector gauss_newton_step() const = 0;
  /// The minimum with |scale * p| at most about `radius`. `damping` carries a guess from call to call.
  Vector bounded_step(const Vector& scale, double radius, double& damping) const;
  /// (|r|^2 - |r + J p|^2) / norm^2.
  virtual double predicted_gain(const Vector& step, double norm) const = 0;
  /// The square roots of the diagonal of (J^T J)^-1; infinite for an unknown that J does not determine.
  virtual Vector sensitivities() const = 0;

 protected:
  LinearModel(const JacobianMatrix& jacobian, const Vector& residuals)
      : gradient_(jacobian.transposed_times(residuals)) {}

  struct DampedStep {
    Vector step;
    /// How fast the logarithm of |scale * step| falls as the damping grows.
    double decay = 0;
  };
  /// The minimum of |r + J p|^2 + damping |scale * p|^2.
  virtual DampedStep damped_step(const Vector& scale, double damping) const = 0;
  /// |gradient / scale|, which need not overflow when the gradient does.
  virtual double scaled_gradient_norm(const Vector& scale) const = 0;

 private:
  Vector gradient_;
};

/// By QR: J is never multiplied by itself, which would square its condition number, and trying a step costs
/// nothing per residual. `precision` is the relative rounding error of the entries, which sets the rank.
std::unique_ptr<const LinearModel> dense_model(const JacobianMatrix& jacobian, const Vector& residuals,
                                               double precision, bool has_outliers);

/// By a sparse Cholesky factorization of J^T J.
std::unique_ptr<const LinearModel> sparse_model(const JacobianMatrix& jacobian, const Vector& residuals,
                                                double precision);

}  // namespace jacana::solve
