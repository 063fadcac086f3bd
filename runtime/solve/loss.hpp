#pragma once

#include <string_view>

namespace jacana::solve {

/// A residual r costs scale^2 rho(r^2 / scale^2) / 2.
class Loss {
 public:
  /// Throws unless SciPy has a loss of this name and the scale is positive.
  Loss(std::string_view name, double scale);

  bool is_linear() const;
  double scale() const { return scale_; }
  /// The residual whose plain square has the same cost, so that a plain fit of it is the robust fit.
  double robust_residual(double residual) const;
  /// The derivative of `robust_residual`.
  double slope(double residual) const;
  /// The square root of the cost's second derivative, kept above zero. It weighs the residual in the standard
  /// errors.
  double curvature_weight(double residual) const;

  struct Rule;

 private:
  bool is_far(double residual) const;
  double squared(double residual) const { return (residual / scale_) * (residual / scale_); }

  const Rule* rule_;
  double scale_;
};

}  // namespace jacana::solve
