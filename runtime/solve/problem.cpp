#include "runtime/solve/problem.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "jacana/creation.hpp"
#include "jacana/derivatives.hpp"
#include "jacana/distribute.hpp"
#include "jacana/dtype_info.hpp"
#include "jacana/elementwise.hpp"
#include "jacana/manipulation.hpp"
#include "jacana/transforms.hpp"
#include "jit/base/interrupt.hpp"
#include "runtime/core/checks.hpp"
#include "runtime/core/lists.hpp"

namespace jacana::solve {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

Vector to_vector(const Tensor& tensor) {
  const Tensor wide = astype(tensor, float64);
  return Eigen::Map<const Vector>(static_cast<const double*>(wide.data()), wide.size());
}

double precision_of(DType dtype, std::string_view what) {
  if (dtype == float64 || dtype == float32) return finfo(dtype).eps;
  throw TypeError(
      fmt::format("least_squares: {} must be float32 or float64, not {}. Cast, or stack the real and "
                  "imaginary parts.",
                  what, to_string(dtype)));
}

void check_within(const Vector& x0, const Vector& lower, const Vector& upper) {
  for (Index j = 0; j < x0.size(); ++j) {
    if (!(lower[j] < upper[j])) {
      throw ValueError(
          fmt::format("least_squares: unknown {} has the bounds {} and {}, but the lower must be "
                      "less than the upper. Use an infinity for no bound.",
                      j, lower[j], upper[j]));
    }
    if (x0[j] < lower[j] || x0[j] > upper[j]) {
      throw ValueError(
          fmt::format("least_squares: unknown {} starts at {}, outside its bounds {} and {}. "
                      "Start within them.",
                      j, x0[j], lower[j], upper[j]));
    }
  }
}

}  // namespace

Problem::Problem(const Function& residuals, const Tensor& x0, const LeastSquaresOptions& options)
    : shape_(x0.shape()),
      dtype_(is_inexact(x0.dtype()) ? x0.dtype() : float64),
      device_(x0.device()),
      precision_(precision_of(dtype_, "x0")),
      x0_(to_vector(options.distributed ? distribute::broadcast(x0) : x0)),
      bounds_{to_bound(options.bounds ? options.bounds->lower : -infinity, "lower"),
              to_bound(options.bounds ? options.bounds->upper : infinity, "upper")},
      loss_(options.loss, options.f_scale),
      args_(options.args),
      distributed_(options.distributed && distribute::size() > 1),
      absolute_sigma_(options.absolute_sigma),
      residuals_(jit(residuals)),
      jacobian_(jit(jacobian(residuals))),
      forward_jacobian_(jit(jacobian(residuals, {.mode = Mode::forward}))) {
  check_within(x0_, bounds_.lower, bounds_.upper);
  if (!options.sparse) return;
  // The arguments become constants, since the pattern may depend on indices among them.
  sparse_jacobian_ = jit(sparse_jacobian(
      [residuals, args = args_](const Tensor& x) { return residuals(trace::joined(Tensors{x}, args)); }));
}

Tensor Problem::to_tensor(const Vector& x) const {
  return astype(copy_from(x.data(), shape_, float64), dtype_).to_device(device_);
}

Vector Problem::to_bound(const Tensor& bound, std::string_view side) const {
  if (is_complex(bound.dtype()))
    throw TypeError(fmt::format("least_squares: the {} bound is complex, but must be real.", side));
  check_broadcasts(fmt::format("least_squares: the {} bound", side), bound.shape(), shape_);
  // Rounded as x is, so that x can lie on it.
  return to_vector(broadcast_to(astype(bound, dtype_), shape_));
}

Tensors Problem::arguments_at(const Point& point) const {
  return trace::joined(Tensors{point.tensor}, args_);
}

Tensor Problem::recorded_residuals() const { return residuals_(arguments_at({.tensor = to_tensor(x0_)})); }

Point Problem::start() {
  Point point = at(x0_);
  if (residual_count_ == 0) throw ValueError("least_squares: there are no residuals. Return at least one.");
  if (std::isfinite(point.norm) && linearize(point)) return point;
  // A bound is often the edge of the model's domain, as 0 is for a logarithm.
  Vector inside = x0_;
  for (Index j = 0; j < inside.size(); ++j) {
    const double size = std::max(1.0, std::abs(inside[j]));
    const double nudge = std::sqrt(precision_) * std::min(size, bounds_.upper[j] - bounds_.lower[j]);
    inside[j] += x0_[j] == bounds_.lower[j] ? nudge : x0_[j] == bounds_.upper[j] ? -nudge : 0;
  }
  point = at(inside);
  if (std::isfinite(point.norm) && linearize(point)) return point;
  throw ValueError(
      fmt::format("least_squares: the {} not finite at the start. Check the data for NaN, and "
                  "start inside the model's domain.",
                  std::isfinite(point.norm) ? "Jacobian is" : "residuals are"));
}

Point Problem::at(const Vector& x) {
  base::poll_interrupt();
  Point point{.tensor = to_tensor(x.allFinite() ? bounds_.nearest(x) : x)};
  point.x = to_vector(point.tensor);
  const std::int64_t exchanges = distribute::traffic().exchanges;
  const Tensor residuals = residuals_(arguments_at(point));
  calls_collectives_ = distribute::traffic().exchanges > exchanges;
  precision_ = std::max(precision_, precision_of(residuals.dtype(), "the residuals"));
  point.raw = to_vector(residuals);
  point.residuals = robust_residuals(point);
  point.norm = point.x.allFinite() && point.residuals.allFinite() ? point.residuals.stableNorm() : infinity;
  const Totals own{point.raw.size(), point.norm, precision_};
  const Totals all = distributed_ ? pooled(own) : own;
  residual_count_ = all.count;
  point.typical_norm = point.norm = all.norm;
  precision_ = all.precision;
  if (!loss_.is_linear() && std::isfinite(point.norm)) {
    const double typical = typical_norm(point.residuals);
    point.typical_norm = distributed_ ? pooled(Totals{own.count, typical, own.precision}).norm : typical;
  }
  return point;
}

double Problem::typical_norm(const Vector& residuals) const {
  if (residuals.size() == 0) return 0;
  Vector sizes = residuals.cwiseAbs();
  const Index middle = (sizes.size() - 1) / 2;
  std::nth_element(sizes.begin(), sizes.begin() + middle, sizes.end());
  const double most = 100 * std::max(sizes[middle], loss_.scale());
  return sizes.maxCoeff() > most ? Vector(sizes.cwiseMin(most)).stableNorm() : residuals.stableNorm();
}

double Problem::gain(const Point& from, const Point& to) const {
  const double unit = from.typical_norm;
  if (distributed_ || unit == from.norm || std::isinf(to.norm))
    return (1 - std::pow(to.norm / from.norm, 2)) * std::pow(from.norm / unit, 2);
  // The change in a gross outlier is lost to rounding, so it is taken from the Jacobian.
  const Vector predicted = from.jacobian->times(to.x - from.x);
  double gain = 0;
  for (Index i = 0; i < predicted.size(); ++i) {
    const double before = from.residuals[i];
    const double change = to.residuals[i] - before;
    const bool is_lost =
        std::abs(before) > 0.1 * unit / std::sqrt(predicted.size()) &&
        std::max(std::abs(change), std::abs(predicted[i])) < 1e3 * precision_ * std::abs(before);
    gain -= (is_lost ? predicted[i] : change) / unit * ((before + to.residuals[i]) / unit);
  }
  return gain;
}

Vector Problem::robust_residuals(const Point& point) const {
  return point.raw.unaryExpr([&](double residual) { return loss_.robust_residual(residual); });
}

Tensor Problem::jacobian_at(const Point& point) {
  const Function& dense = calls_collectives_ ? forward_jacobian_ : jacobian_;
  if (!sparse_jacobian_) return reshape(dense(arguments_at(point)), {point.raw.size(), point.x.size()});
  const SparseMatrix matrix = (*sparse_jacobian_)(point.tensor);
  if (!pattern_) {
    pattern_ = matrix;
    structure_ = std::make_shared<const CsrStructure>(
        CsrStructure{matrix.indptr().to_vector<Index>(), matrix.indices().to_vector<Index>()});
  }
  return matrix.data();
}

Linearized Problem::rows_at(const Point& point, double (Loss::*weight)(double) const) const {
  const Vector weights = point.raw.unaryExpr([&](double residual) { return (loss_.*weight)(residual); });
  JacobianMatrix jacobian(point.raw_jacobian.to_vector<double>(), structure_, weights, point.x.size());
  return distributed_ ? pooled(jacobian, robust_residuals(point))
                      : Linearized{std::move(jacobian), point.residuals};
}

bool Problem::linearize(Point& point) {
  point.raw_jacobian = jacobian_at(point);
  Linearized rows = rows_at(point, &Loss::slope);
  point.residuals = std::move(rows.residuals);
  JacobianMatrix& jacobian = point.jacobian.emplace(std::move(rows.jacobian));
  const Vector gradient = jacobian.transposed_times(point.residuals);
  point.held = (point.x.array() == bounds_.lower.array() && gradient.array() > 0) ||
               (point.x.array() == bounds_.upper.array() && gradient.array() < 0);
  jacobian.hold(point.held);
  if (jacobian.is_finite()) point.model = model_of(jacobian, point.residuals);
  return point.model != nullptr;
}

std::unique_ptr<const LinearModel> Problem::model_of(const JacobianMatrix& jacobian,
                                                     const Vector& residuals) const {
  return structure_ ? sparse_model(jacobian, residuals, precision_)
                    : dense_model(jacobian, residuals, precision_, !loss_.is_linear());
}

Vector Problem::standard_errors(const Point& point) const {
  // The errors come from the curvature of the robust cost, and ignore the bounds.
  std::unique_ptr<const LinearModel> own;
  if (!loss_.is_linear() || point.held.any()) {
    auto [jacobian, residuals] = rows_at(point, &Loss::curvature_weight);
    jacobian.hold(jacobian.column_norms().array() == 0);
    own = model_of(jacobian, residuals);
  }
  const LinearModel& model = own ? *own : *point.model;
  if (absolute_sigma_) return model.sensitivities();
  const auto freedom = static_cast<double>(residual_count_ - model.rank());
  const double deviation =
      freedom > 0 ? point.norm / std::sqrt(freedom) : std::numeric_limits<double>::quiet_NaN();
  return model.sensitivities().unaryExpr([&](double s) { return std::isinf(s) ? s : s * deviation; });
}

LeastSquaresResult Problem::result_at(const Point& point) const {
  return {
      .x = point.tensor,
      .cost = 0.5 * point.residuals.squaredNorm(),
      .jacobian = pattern_ ? Tensor() : point.raw_jacobian,
      .standard_errors = to_tensor(standard_errors(point)),
      .sparse_jacobian = pattern_ ? std::optional(pattern_->with_data(point.raw_jacobian)) : std::nullopt};
}

}  // namespace jacana::solve
