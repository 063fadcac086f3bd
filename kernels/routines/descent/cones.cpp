#include "kernels/routines/descent/weights.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "jit/base/parallel.hpp"
#include "kernels/routines/descent/bounded_qp.hpp"

namespace jacana::kernels::descent {
namespace {

BoundedQp program_of(Square gramian, Regularisation regularisation) {
  return {with_unit_trace(gramian, regularisation.least_trace), gramian.size, regularisation.ridge};
}

/// The y on the simplex with the least y^T b + radius sqrt(y^T H y).
///
/// It is a multiple of the z >= 0 that minimises z^T H z / 2 + z^T (b - level), at the level where
/// z^T H z = radius^2. That grows with the level, so bisection finds it.
Vector worst_mixture(const BoundedQp& qp, const Vector& b, double radius) {
  const Square h = qp.hessian();
  const auto least = std::ranges::min_element(b);
  Vector best(h.size);
  best[least - b.begin()] = 1;
  double low = *least;
  double high = std::numeric_limits<double>::infinity();
  for (Index i = 0; i < h.size; ++i) high = std::min(high, b[i] + (radius * std::sqrt(h(i, i))));

  constexpr int most_halvings = 100;
  Vector z = best;
  for (int halving = 0; halving < most_halvings; ++halving) {
    const double level = std::midpoint(low, high);
    if (level <= low || level >= high) break;
    Vector q = b;
    for (double& element : q) element -= level;
    z = qp.solve(q, z);
    // At a solution, z^T H z = -z^T q.
    (-dot(z, q) < radius * radius ? low : high) = level;
    if (std::ranges::count(z, 0.0) < h.size) best = z;
  }
  const double total = std::accumulate(best.begin(), best.end(), 0.0);
  for (double& element : best) element /= total;
  return best;
}

}  // namespace

Vector upgrad(Square gramian, Values preference, Regularisation regularisation) {
  const Index count = gramian.size;
  BoundedQp qp = program_of(gramian, regularisation);
  if (!qp.is_convex()) return failure(count);
  constexpr Index least_worth_inverting = 16;
  if (count >= least_worth_inverting) qp.invert();

  std::vector<Vector> projections(count);
  const auto project_rows = [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      Vector bounds(count);
      bounds[i] = preference[i];
      projections[i] = qp.project(bounds);
    }
  };
  const auto size = static_cast<double>(count);
  if (base::worth_threads(size * size * size * (4 + (size / 32)))) {
    base::parallel_for(count, 1, project_rows);
  } else {
    project_rows(0, count);
  }
  Vector weights(count);
  for (const Vector& projection : projections) add_scaled(weights, 1, projection);
  return weights;
}

Vector dual_projection(Square gramian, Values preference, Regularisation regularisation) {
  const BoundedQp qp = program_of(gramian, regularisation);
  return qp.is_convex() ? qp.project(preference) : failure(gramian.size);
}

Vector cagrad(Square gramian, double radius, double least_norm) {
  constexpr double ridge = 1e-12;
  const Index count = gramian.size;
  const Vector scaled = with_unit_trace(gramian, least_norm);
  const Square unit{scaled.data(), count};
  const BoundedQp qp(scaled, count, ridge);
  if (!qp.is_convex()) return failure(count);

  Vector weights = uniform_weights(count);
  const Vector along_mean = product(unit, weights);
  const double reach = radius * clamped_sqrt(dot(weights, along_mean));
  const Vector worst = worst_mixture(qp, along_mean, reach);
  const double norm = clamped_sqrt(dot(worst, product(unit, worst)));
  if (norm < least_norm || norm == 0) return Vector(count);
  add_scaled(weights, reach / norm, worst);
  return weights;
}

}  // namespace jacana::kernels::descent
