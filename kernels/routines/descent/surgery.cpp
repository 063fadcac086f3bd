#include "kernels/routines/descent/weights.hpp"

#include <algorithm>

namespace jacana::kernels::descent {
namespace {

/// A combination of the rows, known through the Gramian alone.
struct Combination {
  Vector coefficients;
  Vector overlaps;  ///< Its product with each row.
};

/// `visit(i, j, h)` says how much of row j to add to what row i has become.
Vector summed_after_visits(Square gramian, Square draws, const auto& visit) {
  const Index count = gramian.size;
  Vector weights(count);
  for (Index i = 0; i < count; ++i) {
    std::vector<Index> others;
    for (Index j = 0; j < count; ++j) {
      if (j != i) others.push_back(j);
    }
    std::ranges::stable_sort(others, {}, [&](Index j) { return draws(i, j); });
    Combination h{Vector(count), {gramian.row(i).begin(), gramian.row(i).end()}};
    h.coefficients[i] = 1;
    for (const Index j : others) {
      const double amount = visit(i, j, h);
      h.coefficients[j] += amount;
      if (amount != 0) add_scaled(h.overlaps, amount, gramian.row(j));
    }
    add_scaled(weights, 1, h.coefficients);
  }
  return weights;
}

double quotient_or_zero(double numerator, double denominator) {
  return denominator > 0 ? numerator / denominator : 0;
}

}  // namespace

Vector pcgrad(Square gramian, Square draws) {
  return summed_after_visits(gramian, draws, [&](Index /*i*/, Index j, const Combination& h) {
    return h.overlaps[j] < 0 ? quotient_or_zero(-h.overlaps[j], gramian(j, j)) : 0;
  });
}

Vector gradvac(Square gramian, Square draws, Vector& targets, double rate, double epsilon) {
  return summed_after_visits(gramian, draws, [&](Index i, Index j, const Combination& h) {
    const double own_norm = clamped_sqrt(dot(h.coefficients, h.overlaps));
    const double other_norm = clamped_sqrt(gramian(j, j));
    const double cosine = quotient_or_zero(h.overlaps[j], (own_norm * other_norm) + epsilon);
    double& stored = targets[(i * gramian.size) + j];
    const double target = stored;
    stored = ((1 - rate) * target) + (rate * cosine);
    if (cosine >= target) return 0.0;
    const double target_sine = clamped_sqrt(1 - (target * target));
    const double lift = (target * clamped_sqrt(1 - (cosine * cosine))) - (cosine * target_sine);
    return quotient_or_zero(own_norm * lift, (other_norm * target_sine) + epsilon);
  });
}

}  // namespace jacana::kernels::descent
