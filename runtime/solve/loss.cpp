#include "runtime/solve/loss.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "jacana/error.hpp"

namespace jacana::solve {

struct Loss::Rule {
  std::string_view name;
  double (*share)(double z);      ///< rho / z.
  double (*slope)(double z);      ///< rho'.
  double (*curvature)(double z);  ///< rho' + 2 z rho''.
};

namespace {

double one(double /*z*/) { return 1; }

constexpr std::array<Loss::Rule, 5> rules = {{
    {"linear", one, one, one},
    {"soft_l1", [](double z) { return 2 / (1 + std::sqrt(1 + z)); },
     [](double z) { return 1 / std::sqrt(1 + z); }, [](double z) { return std::pow(1 + z, -1.5); }},
    {"huber", [](double z) { return z <= 1 ? 1 : (2 * std::sqrt(z) - 1) / z; },
     [](double z) { return z <= 1 ? 1 : 1 / std::sqrt(z); }, [](double z) { return z <= 1 ? 1.0 : 0.0; }},
    {"cauchy", [](double z) { return z > 0 ? std::log1p(z) / z : 1; }, [](double z) { return 1 / (1 + z); },
     [](double z) { return (1 - z) / (1 + z) / (1 + z); }},
    {"arctan", [](double z) { return z > 0 ? std::atan(z) / z : 1; },
     [](double z) { return 1 / (1 + z * z); },
     [](double z) { return z < 1 ? (1 - 3 * z * z) / std::pow(1 + z * z, 2) : 0; }},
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

double Loss::softened(double residual) const {
  if (is_linear()) return residual;
  const double z = squared(residual);
  return std::isinf(z) ? z : residual * std::sqrt(rule_->share(z));
}

double Loss::slope(double residual) const {
  const double z = squared(residual);
  return rule_->slope(z) / std::sqrt(rule_->share(z));
}

double Loss::firmness(double residual) const {
  return std::sqrt(std::max(rule_->curvature(squared(residual)), std::numeric_limits<double>::epsilon()));
}

}  // namespace jacana::solve
