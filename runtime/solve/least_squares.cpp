#include "jacana/least_squares.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "jacana/creation.hpp"
#include "jacana/derivatives.hpp"
#include "jacana/elementwise.hpp"
#include "jacana/manipulation.hpp"
#include "jacana/transforms.hpp"
#include "runtime/solve/linear_model.hpp"

namespace jacana {
namespace {

using solve::LinearModel;
using solve::Vector;

Vector to_vector(const Tensor& tensor) {
  const Tensor wide = astype(tensor, float64);
  return Eigen::Map<const Vector>(static_cast<const double*>(wide.data()), wide.size());
}

double precision_of(DType dtype, std::string_view what) {
  if (dtype == float64) return std::numeric_limits<double>::epsilon();
  if (dtype == float32) return std::numeric_limits<float>::epsilon();
  throw TypeError(
      fmt::format("least_squares: {} must be float32 or float64, not {}. Cast, or stack the real and "
                  "imaginary parts.",
                  what, to_string(dtype)));
}

struct Point {
  Tensor tensor;
  Vector x;  ///< As the tensor's dtype has rounded it.
  Vector residuals;
  double norm = 0;
  Tensor jacobian;
  std::unique_ptr<const LinearModel> model;
};

/// The compiled residuals and Jacobian.
class Problem {
 public:
  Problem(const Function& residuals, const Tensor& x0, Tensors args)
      : shape_(x0.shape()),
        dtype_(is_inexact(x0.dtype()) ? x0.dtype() : float64),
        precision_(precision_of(dtype_, "x0")),
        args_(std::move(args)),
        residuals_(jit(residuals)),
        jacobian_(jit(jacobian(residuals))) {}

  double precision() const { return precision_; }

  Tensor to_tensor(const Vector& x) const { return astype(copy_from(x.data(), shape_, float64), dtype_); }

  Point at(const Vector& x) {
    Point point{.tensor = to_tensor(x)};
    point.x = to_vector(point.tensor);
    const Tensor residuals = call(residuals_, point);
    precision_ = std::max(precision_, precision_of(residuals.dtype(), "the residuals"));
    point.residuals = to_vector(residuals);
    const bool finite = point.x.allFinite() && point.residuals.allFinite();
    point.norm = finite ? point.residuals.stableNorm() : std::numeric_limits<double>::infinity();
    return point;
  }

  /// False if the Jacobian is not finite.
  bool linearize(Point& point) const {
    point.jacobian = reshape(call(jacobian_, point), {point.residuals.size(), point.x.size()});
    const Tensor wide = astype(point.jacobian, float64);
    const Eigen::Map<const solve::RowMajorMatrix> matrix(static_cast<const double*>(wide.data()),
                                                         point.residuals.size(), point.x.size());
    if (matrix.allFinite())
      point.model = std::make_unique<const LinearModel>(matrix, point.residuals, precision_);
    return point.model != nullptr;
  }

 private:
  Tensor call(const Function& f, const Point& point) const {
    Tensors arguments = {point.tensor};
    arguments.insert(arguments.end(), args_.begin(), args_.end());
    return f(arguments);
  }

  Shape shape_;
  DType dtype_;
  double precision_;
  Tensors args_;
  Function residuals_;
  Function jacobian_;
};

class Solver {
 public:
  Solver(Problem problem, const Vector& x0, std::int64_t max_iterations)
      : problem_(std::move(problem)), start_(x0), point_(problem_.at(x0)), max_iterations_(max_iterations) {
    if (point_.residuals.size() == 0)
      throw ValueError("least_squares: there are no residuals. Return at least one.");
    if (!std::isfinite(point_.norm) || !problem_.linearize(point_)) {
      throw ValueError(
          fmt::format("least_squares: the {} not finite at the start. Check the data for NaN, and "
                      "start inside the model's domain.",
                      std::isfinite(point_.norm) ? "Jacobian is" : "residuals are"));
    }
    scale_ = model().column_norms();
    peak_influences_ = model().influences();
    radius_ = length(point_.x) > 0 ? length(point_.x) : point_.norm;
  }

  LeastSquaresResult run() {
    bool stalled = false;
    while (!stalled && !at_minimum(std::sqrt(problem_.precision())) && iterations_ < max_iterations_) {
      stalled = !descend();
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
    for (Eigen::Index j = 0; j < point_.x.size(); ++j) {
      if (!is_on_plateau(j)) continue;
      return result(false, fmt::format("the cost is flat at the value {:.3g} of an unknown, but has no "
                                       "minimum there; try another start",
                                       point_.x[j]));
    }
    const bool singular = model().rank() < point_.x.size();
    return result(
        true, singular ? "converged, but the Jacobian is singular: the data do not determine every unknown"
                       : "converged");
  }

 private:
  const LinearModel& model() const { return *point_.model; }
  double length(const Vector& step) const { return scale_.cwiseProduct(step).stableNorm(); }

  /// The residuals are at a right angle to every direction in which they can move.
  bool at_minimum(double tolerance) const { return model().removable() <= tolerance * point_.norm; }

  /// Judges a point from which no progress is possible. Rounding spoils the angle when the residuals are
  /// tiny, and a Jacobian that vanishes at the minimum spoils it too, so the step and the gradient count as
  /// well.
  bool is_stationary() const {
    const double tolerance = std::pow(problem_.precision(), 0.4);
    const double size = model().column_norms().cwiseProduct(point_.x).stableNorm();
    return at_minimum(tolerance) || model().removable() <= 1e3 * problem_.precision() * size ||
           model().gradient().cwiseQuotient(scale_).cwiseAbs().maxCoeff() <= tolerance * point_.norm;
  }

  /// A slope that has faded away makes any point look stationary, as when a rate runs off to infinity. At a
  /// real minimum the cost still rises on both sides. An unknown that never mattered is only undetermined.
  bool is_on_plateau(Eigen::Index j) {
    const double precision = problem_.precision();
    if (point_.norm == 0 || model().influences()[j] > std::sqrt(precision) * peak_influences_[j])
      return false;
    const double size = std::max(std::abs(point_.x[j]), std::abs(start_[j]));
    const Vector step = Vector::Unit(point_.x.size(), j) * (size > 0 ? 0.1 * size : 0.1);
    const double lowest = std::min(problem_.at(point_.x + step).norm, problem_.at(point_.x - step).norm);
    const double noise = 100 * precision * point_.norm;
    return lowest < point_.norm + (peak_influences_[j] > 0 ? noise : -noise);
  }

  /// One Levenberg-Marquardt step, in a trust region that shrinks until the cost falls. False if it never
  /// does.
  bool descend() {
    while (radius_ > 0) {
      const Vector step = model().bounded_step(scale_, radius_, damping_);
      const double predicted = model().predicted_gain(step, point_.norm);
      if (predicted <= problem_.precision()) return false;
      Point trial = problem_.at(point_.x + step);
      if (trial.x == point_.x) return false;
      const double gain = 1 - std::pow(trial.norm / point_.norm, 2);
      const bool accepted = gain > 1e-4 * predicted && problem_.linearize(trial);
      if (!accepted || gain < 0.25 * predicted) {
        radius_ = 0.25 * std::fmin(radius_, length(step));
      } else if (gain > 0.75 * predicted) {
        radius_ = std::max(radius_, 2 * length(step));
      }
      if (!accepted) continue;
      point_ = std::move(trial);
      scale_ = scale_.cwiseMax(model().column_norms());
      peak_influences_ = peak_influences_.cwiseMax(model().influences());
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
    const auto freedom = static_cast<double>(point_.residuals.size() - model().rank());
    const double deviation =
        freedom > 0 ? point_.norm / std::sqrt(freedom) : std::numeric_limits<double>::quiet_NaN();
    const Vector errors =
        model().sensitivities().unaryExpr([&](double s) { return std::isinf(s) ? s : s * deviation; });
    return {.x = point_.tensor,
            .cost = 0.5 * point_.residuals.squaredNorm(),
            .jacobian = point_.jacobian,
            .standard_errors = problem_.to_tensor(errors),
            .iterations = iterations_,
            .converged = converged,
            .message = std::move(message)};
  }

  Problem problem_;
  Vector start_;
  Point point_;
  std::int64_t max_iterations_;
  std::int64_t iterations_ = 0;
  Vector scale_;  ///< The largest norm that each column has had, which makes the steps independent of units.
  Vector peak_influences_;
  double radius_ = 0;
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
  Problem problem(residuals, x0, options.args);
  return Solver(std::move(problem), to_vector(x0), max_iterations).run();
}

}  // namespace jacana
