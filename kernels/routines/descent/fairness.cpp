#include "kernels/routines/descent/weights.hpp"

#include <algorithm>
#include <cmath>

#include "jit/base/interrupt.hpp"

// The equations say that the convex w^T G w / 2 - sum of the integrals of w_i^(-1 / alpha) is least.
namespace jacana::kernels::descent {
namespace {

class Newton {
 public:
  Newton(Square gramian, double alpha) : gramian_(gramian), alpha_(alpha) {
    for (Index i = 0; i < gramian.size; ++i)
      weights_.push_back(std::pow(gramian(i, i), -alpha / (1 + alpha)));
  }

  const Vector& weights() const { return weights_; }

  /// False when there is no use in another.
  bool step() {
    if (!find_direction()) return false;
    double largest = 0;
    double length = 1;
    for (const double share : shares_) {
      largest = std::max(largest, std::abs(share));
      if (share < 0) length = std::min(length, -0.99 / share);
    }
    // Close to the solution a whole step is safe, and the objective's change is lost in rounding.
    const bool close = largest < 0.01 * std::min(alpha_, 1.0);
    while (!close && !descends(length)) {
      length /= 2;
      if (length * largest < 1e-15) return false;
    }
    add_scaled(weights_, length, direction_);
    return largest > 1e-10 * std::min(alpha_, 1.0);
  }

 private:
  bool find_direction() {
    const Index count = gramian_.size;
    gains_ = product(gramian_, weights_);
    Vector hessian(gramian_.data, gramian_.data + (count * count));
    wanted_.resize(count);
    direction_.resize(count);
    for (Index i = 0; i < count; ++i) {
      wanted_[i] = std::pow(weights_[i], -1 / alpha_);
      direction_[i] = wanted_[i] - gains_[i];
      hessian[(i * count) + i] += wanted_[i] / weights_[i] / alpha_;
    }
    Cholesky factors;
    if (!factors.factor({hessian.data(), count})) return false;
    factors.solve(direction_);
    shares_ = direction_;
    for (Index i = 0; i < count; ++i) shares_[i] /= weights_[i];
    return std::ranges::all_of(shares_, [](double share) { return std::isfinite(share); });
  }

  /// Armijo's test, on a difference that is taken term by term so that it does not cancel.
  bool descends(double length) const {
    const double power = 1 - (1 / alpha_);
    const double along = dot(direction_, gains_);
    double change = length * (along + (length * dot(direction_, product(gramian_, direction_)) / 2));
    for (Index i = 0; i < gramian_.size; ++i) {
      const double growth = std::log1p(length * shares_[i]);
      change -= weights_[i] * wanted_[i] * (power == 0 ? growth : std::expm1(power * growth) / power);
    }
    return change <= 1e-4 * length * (along - dot(direction_, wanted_));
  }

  Square gramian_;
  double alpha_;
  Vector weights_;
  Vector gains_;   ///< G w.
  Vector wanted_;  ///< What that should be.
  Vector direction_;
  Vector shares_;  ///< The direction over the weights.
};

}  // namespace

Vector fair_weights(Square gramian, double alpha, Index most_steps) {
  std::vector<Index> rows;
  for (Index i = 0; i < gramian.size; ++i) {
    if (gramian(i, i) > 0) rows.push_back(i);
  }
  Vector part;
  for (const Index i : rows) {
    for (const Index j : rows) part.push_back(gramian(i, j));
  }
  Newton newton({part.data(), std::ssize(rows)}, alpha);
  for (Index count = 0; count < most_steps; ++count) {
    base::poll_interrupt();
    if (!newton.step()) break;
  }
  Vector weights(gramian.size, 1);
  for (std::size_t k = 0; k < rows.size(); ++k) weights[rows[k]] = newton.weights()[k];
  return weights;
}

}  // namespace jacana::kernels::descent
