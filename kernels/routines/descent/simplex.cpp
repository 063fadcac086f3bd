#include "kernels/routines/descent/weights.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "jit/base/interrupt.hpp"

namespace jacana::kernels::descent {
namespace {

Vector onto_simplex(Vector y) {
  if (!std::ranges::all_of(y, [](double x) { return std::isfinite(x); })) return failure(std::ssize(y));
  // A shift changes nothing, and keeps the 1 from being lost beside large elements.
  const double largest = std::ranges::max(y);
  for (double& element : y) element -= largest;
  Vector sorted = y;
  std::ranges::sort(sorted, std::greater());
  double threshold = -1;
  double total = 0;
  for (std::size_t k = 0; k < sorted.size(); ++k) {
    total += sorted[k];
    threshold = std::max(threshold, (total - 1) / static_cast<double>(k + 1));
  }
  for (double& element : y) element = std::max(element - threshold, 0.0);
  return y;
}

}  // namespace

Vector mgda(Square gramian, double least_step, Index most_steps) {
  Vector weights = uniform_weights(gramian.size);
  for (Index count = 0; count < most_steps; ++count) {
    base::poll_interrupt();
    const Vector gradient = product(gramian, weights);
    const Index vertex = std::ranges::min_element(gradient) - gradient.begin();
    const double between = gradient[vertex];
    const double here = dot(weights, gradient);
    const double there = gramian(vertex, vertex);
    double step = 1;
    if (there > between) step = here <= between ? 0 : (here - between) / (here + there - (2 * between));
    for (double& weight : weights) weight *= 1 - step;
    weights[vertex] += step;
    if (!(step >= least_step)) break;
  }
  return weights;
}

Vector krum(Square gramian, Index neighbours, Index selected) {
  const Index count = gramian.size;
  Vector scores;
  for (Index i = 0; i < count; ++i) {
    Vector distances;
    for (Index j = 0; j < count; ++j) {
      // Of half the distance, which cannot overflow.
      const double square = (gramian(i, i) / 4) + (gramian(j, j) / 4) - (gramian(i, j) / 2);
      if (j != i) distances.push_back(clamped_sqrt(square));
    }
    std::ranges::sort(distances);
    scores.push_back(std::accumulate(distances.begin(), distances.begin() + neighbours, 0.0));
  }
  std::vector<Index> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Index i) { return scores[i]; });
  Vector weights(count);
  for (Index k = 0; k < selected; ++k) weights[order[k]] = 1 / static_cast<double>(selected);
  return weights;
}

Vector modo(Square cross, Values weights, double step, double ridge) {
  Vector gradient = product(cross, weights);
  add_scaled(gradient, ridge, weights);
  Vector moved(weights.begin(), weights.end());
  add_scaled(moved, -step, gradient);
  return onto_simplex(std::move(moved));
}

Vector sdmgrad(Square cross, Values weights, Values offset, HeavyBall steps) {
  double length = 0;
  for (Index i = 0; i < cross.size; ++i)
    length += clamped_sqrt(cross(i, i)) / static_cast<double>(cross.size);
  const double scale = (length * length) + 1e-8;
  Vector point(weights.begin(), weights.end());
  Vector velocity(cross.size);
  for (Index count = 0; count < steps.count; ++count) {
    base::poll_interrupt();
    Vector shifted = point;
    add_scaled(shifted, 1, offset);
    for (double& element : velocity) element *= steps.momentum;
    add_scaled(velocity, 1 / scale, product(cross, shifted));
    add_scaled(point, -steps.step, velocity);
    point = onto_simplex(std::move(point));
  }
  return point;
}

}  // namespace jacana::kernels::descent
