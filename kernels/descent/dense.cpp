#include "kernels/descent/dense.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

namespace jacana::kernels::descent {

double dot(Values a, Values b) {
  // Sums of their own, since the compiler may not reorder one to fill its vectors.
  std::array<double, 4> sums{};
  std::size_t i = 0;
  for (; i + sums.size() <= a.size(); i += sums.size()) {
    for (std::size_t lane = 0; lane < sums.size(); ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  double total = (sums[0] + sums[2]) + (sums[1] + sums[3]);
  for (; i < a.size(); ++i) total += a[i] * b[i];
  return total;
}

void add_scaled(Vector& y, double factor, Values x) {
  for (std::size_t i = 0; i < x.size(); ++i) y[i] += factor * x[i];
}

Vector product(Square a, Values x) {
  Vector result(a.size);
  for (Index i = 0; i < a.size; ++i) result[i] = dot(a.row(i), x);
  return result;
}

Vector uniform_weights(Index count) { return Vector(count, 1 / static_cast<double>(count)); }

Vector failure(Index count) { return Vector(count, std::numeric_limits<double>::quiet_NaN()); }

double clamped_sqrt(double x) { return std::sqrt(std::max(x, 0.0)); }

Vector with_unit_trace(Square gramian, double least_trace) {
  Vector result(gramian.size * gramian.size);
  double largest = 0;
  for (Index i = 0; i < gramian.size; ++i) largest = std::max(largest, gramian(i, i));
  if (largest == 0) return result;
  // The trace itself may overflow.
  double share = 0;
  for (Index i = 0; i < gramian.size; ++i) share += gramian(i, i) / largest;
  if (share <= 0 || share * largest < least_trace) return result;
  for (std::size_t k = 0; k < result.size(); ++k) result[k] = gramian.data[k] / largest / share;
  return result;
}

bool Cholesky::factor(Square a, std::span<const Index> subset) {
  constexpr double least_pivot = 16 * std::numeric_limits<double>::epsilon();
  size_ = std::ssize(subset);
  lower_.resize(size_ * size_);
  // Column by column, so that the elements of one do not wait for each other.
  for (Index j = 0; j < size_; ++j) {
    const Values done = row(j, j);
    const double diagonal = a(subset[j], subset[j]);
    const double pivot = diagonal - dot(done, done);
    if (!(pivot > least_pivot * diagonal)) return false;
    const double reciprocal = 1 / std::sqrt(pivot);
    lower_[(j * size_) + j] = reciprocal;
    for (Index i = j + 1; i < size_; ++i)
      lower_[(i * size_) + j] = (a(subset[i], subset[j]) - dot(done, row(i, j))) * reciprocal;
  }
  return true;
}

bool Cholesky::factor(Square a) {
  std::vector<Index> all(a.size);
  std::iota(all.begin(), all.end(), 0);
  return factor(a, all);
}

void Cholesky::solve(Vector& b) const {
  for (Index i = 0; i < size_; ++i) b[i] = (b[i] - dot(row(i, i), b)) * lower_[(i * size_) + i];
  for (Index i = size_ - 1; i >= 0; --i) {
    b[i] *= lower_[(i * size_) + i];
    add_scaled(b, -b[i], row(i, i));
  }
}

}  // namespace jacana::kernels::descent
