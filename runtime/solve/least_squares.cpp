#include "jacana/least_squares.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "runtime/solve/problem.hpp"

namespace jacana {
namespace {

using namespace solve;

class Solver {
 public:
  Solver(Problem problem, std::int64_t max_iterations)
      : problem_(std::move(problem)),
        point_(problem_.start()),
        start_(point_.x),
        max_iterations_(max_iterations),
        scale_(slopes().norms()),
        peak_influences_(slopes().influences()),
        radius_(length(point_.x) > 0 ? length(point_.x) : point_.norm) {}

  LeastSquaresResult run(const LeastSquaresOptions& options) {
    bool stalled = false;
    while (!stalled && !at_minimum(std::sqrt(problem_.precision())) && iterations_ < max_iterations_) {
      stalled = !descend();
      if (!stalled && options.progress) options.progress(iterations_, 0.5 * point_.norm * point_.norm);
    }
    const bool limited = !stalled && !at_minimum(std::sqrt(problem_.precision()));
    if (limited) {
      return result(false, fmt::format("the limit of {} iterations was reached; start nearer, or raise it",
                                       iterations_));
    }
    while (iterations_ < max_iterations_ && polish()) ++iterations_;
    if (!is_stationary()) {
      return result(
          false,
          "no step lowers the cost, yet this is no minimum; the model may have a kink or an edge here");
    }
    for (Index j = 0; j < point_.x.size(); ++j) {
      if (!is_on_plateau(j)) continue;
      return result(false, fmt::format("the cost is flat at the value {:.3g} of an unknown, but has no "
                                       "minimum there; try another start",
                                       point_.x[j]));
    }
    const bool singular = model().rank() < point_.x.size() - point_.held.count();
    return result(
        true, singular ? "converged, but the Jacobian is singular: the data do not determine every unknown"
                       : "converged");
  }

 private:
  const LinearModel& model() const { return *point_.model; }
  const Slopes& slopes() const { return *point_.slopes; }
  double length(const Vector& step) const { return scale_.cwiseProduct(step).stableNorm(); }

  /// The residuals are at a right angle to every direction in which they can move.
  bool at_minimum(double tolerance) const { return model().removable() <= tolerance * point_.norm; }

  /// Judges a point from which no progress is possible. Rounding spoils the angle when the residuals are
  /// tiny, and a Jacobian that vanishes at the minimum spoils it too, so the step and the gradient count as
  /// well.
  bool is_stationary() const {
    const double tolerance = std::pow(problem_.precision(), 0.4);
    const double size = slopes().norms().cwiseProduct(point_.x).stableNorm();
    return at_minimum(tolerance) || model().removable() <= 1e3 * problem_.precision() * size ||
           model().gradient().cwiseQuotient(scale_).cwiseAbs().maxCoeff() <= tolerance * point_.norm;
  }

  /// A slope that has faded away makes any point look stationary, as when a rate runs off to infinity. At a
  /// real minimum the cost still rises on both sides. An unknown that never mattered is only undetermined.
  bool is_on_plateau(Index j) {
    const double precision = problem_.precision();
    if (point_.norm == 0 || point_.held[j] ||
        slopes().influences()[j] > std::sqrt(precision) * peak_influences_[j])
      return false;
    const double size = std::max(std::abs(point_.x[j]), std::abs(start_[j]));
    const Vector step = Vector::Unit(point_.x.size(), j) * (size > 0 ? 0.1 * size : 0.1);
    const double noise = 100 * precision * point_.norm;
    const auto fails_to_rise = [&](const Vector& x) {
      const Point beside = problem_.at(x);
      return beside.x != point_.x && beside.norm < point_.norm + (peak_influences_[j] > 0 ? noise : -noise);
    };
    return fails_to_rise(point_.x + step) || fails_to_rise(point_.x - step);
  }

  Flags leaves_bounds(const Vector& step) const {
    const Vector x = point_.x + step;
    return x.array().isFinite() && problem_.clamped(x).array() != x.array();
  }

  /// Where a step ends. Unknowns that it takes past a bound stop there, and the others are solved for again,
  /// since their parts of the step counted on the whole of it.
  Vector destination(const Vector& step) {
    constexpr int most_rounds = 8;
    const auto gain_at = [&](const Vector& x) { return model().predicted_gain(x - point_.x, point_.norm); };
    Flags stopped = leaves_bounds(step);
    if (!stopped.any()) return point_.x + step;
    Vector x = problem_.clamped(point_.x + step);
    Vector best = x;
    Slopes others = slopes();
    for (int round = 0; round < most_rounds; ++round) {
      others.hold(stopped);
      const Vector pinned = stopped.select(x - point_.x, 0.0);
      const Vector rest = problem_.model_of(others, point_.residuals + slopes().times(pinned))
                              ->bounded_step(scale_, radius_, damping_);
      x = stopped.select(x, problem_.clamped(point_.x + rest));
      if (gain_at(x) > gain_at(best)) best = x;
      const Flags more = leaves_bounds(rest) && !stopped;
      if (!more.any()) break;
      stopped = stopped || more;
    }
    return best;
  }

  /// One Levenberg-Marquardt step, in a trust region that shrinks until the cost falls. False if it never
  /// does.
  bool descend() {
    while (radius_ > 0) {
      const Vector step = model().bounded_step(scale_, radius_, damping_);
      if (model().predicted_gain(step, point_.norm) <= problem_.precision()) return false;
      Point trial = problem_.at(destination(step));
      const bool cut = leaves_bounds(step).any();
      if (trial.x == point_.x && !cut) return false;
      const double predicted = model().predicted_gain(cut ? trial.x - point_.x : step, point_.norm);
      const double gain = 1 - std::pow(trial.norm / point_.norm, 2);
      const bool accepted = predicted > 0 && gain > 1e-4 * predicted && problem_.linearize(trial);
      if (!accepted || gain < 0.25 * predicted) {
        radius_ = 0.25 * std::fmin(radius_, length(step));
      } else if (gain > 0.75 * predicted) {
        radius_ = std::max(radius_, 2 * length(step));
      }
      if (!accepted) continue;
      point_ = std::move(trial);
      scale_ = scale_.cwiseMax(slopes().norms());
      peak_influences_ = peak_influences_.cwiseMax(slopes().influences());
      ++iterations_;
      return true;
    }
    return false;
  }

  /// One Gauss-Newton step. The cost is flat to rounding while x has only half its digits, but the removable
  /// part of the residuals is linear in the error, and so can judge steps down to the last ones.
  bool polish() {
    Point trial = problem_.at(point_.x + model().gauss_newton_step());
    const bool better = trial.norm <= point_.norm * (1 + std::cbrt(problem_.precision())) &&
                        problem_.linearize(trial) && trial.model->rank() == model().rank() &&
                        trial.model->removable() < 0.99 * model().removable();
    if (better) point_ = std::move(trial);
    return better;
  }

  LeastSquaresResult result(bool converged, std::string message) const {
    LeastSquaresResult found = problem_.result_at(point_);
    found.iterations = iterations_;
    found.converged = converged;
    found.message = std::move(message);
    return found;
  }

  Problem problem_;
  Point point_;
  Vector start_;
  std::int64_t max_iterations_;
  std::int64_t iterations_ = 0;
  Vector scale_;  ///< The largest norm that each column has had, which makes the steps independent of units.
  Vector peak_influences_;
  double radius_;
  double damping_ = 0;
};

}  // namespace

LeastSquaresResult least_squares(const Function& residuals, const Tensor& x0,
                                 const LeastSquaresOptions& options) {
  if (x0.size() == 0) throw ValueError("least_squares: x0 is empty. Give a start for at least one unknown.");
  const std::int64_t max_iterations = options.max_iterations.value_or(1000 + 100 * x0.size());
  if (max_iterations < 0) {
    throw ValueError(
        fmt::format("least_squares: max_iterations is {}, but cannot be negative.", max_iterations));
  }
  return Solver(Problem(residuals, x0, options), max_iterations).run(options);
}

}  // namespace jacana
