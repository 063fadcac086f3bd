#include "runtime/solve/loss.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "jacana/error.hpp"

namespace jacana::solve {

struct Loss::Rule {
  std::string_view name;
  double (*share)(double z);      ///< rho / z.
  double (*slope)(double z);      ///< rho'.
  double (*curvature)(double z);  ///< rho' + 2 z rho''.
  /// Where z is too large to form: sqrt(rho) times the scale c, and its derivative, at a residual r > 0.
  double (*far_value)(double r, double c);
  double (*far_slope)(double r, double c);
};

namespace {

double one(double /*z*/) { return 1; }

double far_l1(double r, double c) { return std::numbers::sqrt2 * std::sqrt(r) * std::sqrt(c); }
double far_l1_slope(double r, double c) { return 0.5 * far_l1(r, c) / r; }
double far_log(double r, double c) { return std::sqrt(2 * (std::log(r) - std::log(c))); }

constexpr std::array<Loss::Rule, 5> rules = {{
    {"linear", one, one, one, nullptr, nullptr},
    {"soft_l1", [](double z) { return 2 / (1 + std::sqrt(1 + z)); },
     [](double z) { return 1 / std::sqrt(1 + z); }, [](double z) { return std::pow(1 + z, -1.5); }, far_l1,
     far_l1_slope},
    {"huber", [](double z) { return z <= 1 ? 1 : (2 * std::sqrt(z) - 1) / z; },
     [](double z) { return z <= 1 ? 1 : 1 / std::sqrt(z); }, [](double z) { return z <= 1 ? 1.0 : 0.0; },
     far_l1, far_l1_slope},
    {"cauchy", [](double z) { return z > 0 ? std::log1p(z) / z : 1; }, [](double z) { return 1 / (1 + z); },
     [](double z) { return (1 - z) / (1 + z) / (1 + z); },
     [](double r, double c) { return c * far_log(r, c); },
     [](double r, double c) { return c / r / far_log(r, c); }},
    {"arctan", [](double z) { return z > 0 ? std::atan(z) / z : 1; },
     [](double z) { return 1 / (1 + z * z); },
     [](double z) { return z < 1 ? (1 - 3 * z * z) / std::pow(1 + z * z, 2) : 0; },
     [](double /*r*/, double c) { return c * std::sqrt(std::numbers::pi / 2); },
     [](double r, double c) { return std::pow(c / r, 3) / std::sqrt(std::numbers::pi / 2); }},
}};

}  // namespace

Loss::Loss(std::string_view name, double scale)
    : rule_(std::ranges::find(rules, name, &Rule::name)), scale_(scale) {
  if (rule_ == rules.end()) {
    throw ValueError(fmt::format(
        "least_squares: there is no loss '{}'. Choose linear, soft_l1, huber, cauchy or arctan.", name));
  }
  if (!(scale > 0) || std::isinf(scale)) {
    throw ValueError(fmt::format(
        "least_squares: f_scale is {}, but must be positive and finite: the size at which a residual "
        "starts to be an outlier.",
        scale));
  }
}

bool Loss::is_linear() const { return rule_ == rules.data(); }

bool Loss::is_far(double residual) const { return !is_linear() && std::abs(residual) / scale_ > 1e30; }

double Loss::robust_residual(double residual) const {
  if (is_linear() || !std::isfinite(residual)) return residual;
  if (is_far(residual)) return std::copysign(rule_->far_value(std::abs(residual), scale_), residual);
  return residual * std::sqrt(rule_->share(squared(residual)));
}

double Loss::slope(double residual) const {
  if (is_far(residual)) return rule_->far_slope(std::abs(residual), scale_);
  const double z = squared(residual);
  return rule_->slope(z) / std::sqrt(rule_->share(z));
}

double Loss::curvature_weight(double residual) const {
  const double curvature = is_far(residual) ? 0 : rule_->curvature(squared(residual));
  return std::sqrt(std::max(curvature, std::numeric_limits<double>::epsilon()));
}

}  // namespace jacana::solve
