#include "runtime/solve/linear_model.hpp"

#include <algorithm>
#include <cmath>

namespace jacana::solve {

Vector LinearModel::bounded_step(const Vector& scale, double radius, double& damping) const {
  constexpr double slack = 0.1;
  constexpr int most_tries = 30;
  Vector step = gauss_newton_step();
  if (scale.cwiseProduct(step).stableNorm() <= (1 + slack) * radius) return step;

  // The damping is found by Newton's method on 1 / |scale * p|, which is nearly linear in it (Moré, 1978),
  // inside a bracket.
  double low = 0;
  double high = scaled_gradient_norm(scale) / radius;
  for (int tries = 0; tries < most_tries; ++tries) {
    if (!(damping > low && damping < high)) damping = std::max(1e-3 * high, std::sqrt(low) * std::sqrt(high));
    DampedStep damped = damped_step(scale, damping);
    step = std::move(damped.step);
    const double length = scale.cwiseProduct(step).stableNorm();
    if (std::abs(length - radius) <= slack * radius) break;
    (length > radius ? low : high) = damping;
    damping += (length - radius) / radius / damped.decay;
  }
  return step;
}

}  // namespace jacana::solve
