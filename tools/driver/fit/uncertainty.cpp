#include "tools/driver/fit/uncertainty.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "jacana/creation.hpp"
#include "jacana/elementwise.hpp"
#include "jacana/linalg.hpp"
#include "jacana/special.hpp"

namespace jacana::driver {
namespace {

/// The integral of cos^power from 0 to `angle`, by parts.
double cosine_integral(std::int64_t power, double angle) {
  const double cosine = std::cos(angle);
  const double sine = std::sin(angle);
  const bool odd = power % 2 == 1;
  double integral = odd ? sine : angle;
  double edge = odd ? cosine * cosine * sine : cosine * sine;
  for (std::int64_t n = odd ? 3 : 2; n <= power; n += 2) {
    integral += (edge - integral) / static_cast<double>(n);
    edge *= cosine * cosine;
  }
  return integral;
}

/// The t for which Student's |T| < t has this probability. With T = sqrt(freedom) tan(angle), the density of
/// the angle is cos^(freedom - 1). It falls, so Newton's steps rise to the root from below.
double student_quantile(double probability, std::int64_t freedom) {
  if (freedom < 1) return std::numeric_limits<double>::quiet_NaN();
  const double wanted = probability * cosine_integral(freedom - 1, std::numbers::pi / 2);
  double angle = 0;
  for (double step = 1; step > 1e-9 * angle; angle += step)
    step = (wanted - cosine_integral(freedom - 1, angle)) / std::pow(std::cos(angle), freedom - 1);
  return std::sqrt(freedom) * std::tan(angle);
}

/// The same for a normal distribution.
double normal_quantile(double probability) {
  return std::numbers::sqrt2 * special::erfinv(asarray({probability})).item<double>();
}

using Group = std::vector<std::size_t>;

/// The SVD of the Jacobian with its columns scaled to unit length.
class ScaledSvd {
 public:
  explicit ScaledSvd(const Tensor& jacobian) {
    const Tensor norms = linalg::vector_norm(jacobian, {.axis = 0});
    const linalg::SvdResult parts =
        linalg::svd(jacobian / where(norms > 0, norms, 1), {.full_matrices = false});
    singular_values_ = parts.s.to_vector<double>();
    right_vectors_ = parts.vh.to_vector<double>();
  }

  std::int64_t count_below(double threshold) const {
    return std::ranges::count_if(singular_values_, [&](double own) { return own < threshold; });
  }

  /// Groups the parameters that move together along singular vectors whose values are below `threshold`.
  std::vector<Group> groups(Group rest, double threshold) const {
    std::vector<Group> found;
    while (!rest.empty()) {
      Group group = {rest.front()};
      std::erase(rest, group.front());
      for (std::size_t k = 0; k < group.size(); ++k) {
        const auto linked = std::ranges::stable_partition(
            rest, [&](std::size_t other) { return !moves_both(group[k], other, threshold); });
        group.insert(group.end(), linked.begin(), linked.end());
        rest.erase(linked.begin(), linked.end());
      }
      std::ranges::sort(group);
      found.push_back(std::move(group));
    }
    return found;
  }

 private:
  /// Uses the projection on those vectors, which does not depend on the basis that was found.
  bool moves_both(std::size_t i, std::size_t j, double threshold) const {
    const std::size_t count = singular_values_.size();
    const auto projection = [&](std::size_t a, std::size_t b) {
      double sum = 0;
      for (std::size_t k = count - count_below(threshold); k < count; ++k)
        sum += right_vectors_[(k * count) + a] * right_vectors_[(k * count) + b];
      return sum;
    };
    // A singular vector is only known to about the threshold at which it was cut off from the others.
    return std::abs(projection(i, j)) >
           std::max(threshold, 1e-3 * std::sqrt(projection(i, i) * projection(j, j)));
  }

  std::vector<double> singular_values_;  ///< Descending.
  std::vector<double> right_vectors_;
};

std::string listed(const Fit& fit, const Group& group) {
  std::string text;
  for (const std::size_t i : group) {
    if (!text.empty()) text += i == group.back() ? " and " : ", ";
    text += fmt::format("'{}'", fit.estimates[i].name);
  }
  return text;
}

/// Gives the number of directions in which the residuals do not change.
std::int64_t warn_of_collinearity(Fit& fit) {
  constexpr double no_effect = 1e-12;
  constexpr double slight_effect = 1e-2;
  Group undetermined;
  Group uncertain;
  for (std::size_t i = 0; i < fit.estimates.size(); ++i) {
    const Estimate& estimate = fit.estimates[i];
    if (estimate.standard_error > std::abs(estimate.value))
      (std::isinf(estimate.standard_error) ? undetermined : uncertain).push_back(i);
  }
  if (undetermined.empty() && uncertain.size() < 2) return 0;
  const ScaledSvd svd(fit.result.jacobian);
  for (const Group& group : svd.groups(undetermined, no_effect)) {
    fit.warnings.push_back(
        group.size() == 1
            ? fmt::format("the data do not determine {}. Fix its value, or remove it", listed(fit, group))
            : fmt::format("the data cannot tell {} apart. Fix one of them, or merge them",
                          listed(fit, group)));
  }
  for (const Group& group : svd.groups(uncertain, slight_effect)) {
    if (group.size() == 1) continue;
    fit.warnings.push_back(
        fmt::format("the data can hardly tell {} apart. Try a simpler model, or data over a wider range",
                    listed(fit, group)));
  }
  return undetermined.empty() ? 0 : svd.count_below(no_effect);
}

}  // namespace

void assess_uncertainty(Fit& fit) {
  fit.freedom = fit.rows - std::ssize(fit.estimates) + warn_of_collinearity(fit);
  const double factor =
      fit.absolute_sigma ? normal_quantile(fit.confidence) : student_quantile(fit.confidence, fit.freedom);
  for (Estimate& estimate : fit.estimates) estimate.margin = factor * estimate.standard_error;
}

}  // namespace jacana::driver
