#include "kernels/routines/descent/dense.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

namespace jacana::kernels::descent {
namespace {

/// As many sums as stay in registers.
constexpr Index strip = 16;

/// From `width` elements of a row of the factor, subtracts what the rows above account for.
template <Index width>
[[gnu::flatten]] void subtract_rows_above(double* upper, Index pitch, Index row, Index first) {
  using Strip = Eigen::Array<double, width, 1>;
  Strip sums = Strip::Zero();
  for (Index k = 0; k < row; ++k) sums += upper[(k * pitch) + row] * Strip::Map(upper + (k * pitch) + first);
  Strip::Map(upper + (row * pitch) + first) -= sums;
}

}  // namespace

double dot(Values a, Values b) {
  // Sums of their own, since the compiler may not reorder one to fill its vectors.
  std::array<double, 4> sums{};
  std::size_t i = 0;
  for (; i + sums.size() <= a.size(); i += sums.size()) {
#pragma GCC unroll 4
    for (std::size_t lane = 0; lane < sums.size(); ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  double total = (sums[0] + sums[2]) + (sums[1] + sums[3]);
  for (; i < a.size(); ++i) total += a[i] * b[i];
  return total;
}

void add_scaled(std::span<double> y, double factor, Values x) {
  // In pairs that are read before they are written, which the compiler makes one vector of.
  std::size_t i = 0;
  for (; i + 2 <= x.size(); i += 2) {
    const std::array sums = {y[i] + (factor * x[i]), y[i + 1] + (factor * x[i + 1])};
    y[i] = sums[0];
    y[i + 1] = sums[1];
  }
  if (i < x.size()) y[i] += factor * x[i];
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
  pitch_ = size_ + strip;
  upper_.resize(size_ * pitch_);
  for (Index i = 0; i < size_; ++i) {
    double* const own = upper_.data() + (i * pitch_);
    const Values source = a.row(subset[i]);
    for (Index j = i; j < size_; ++j) own[j] = source[subset[j]];
    std::fill(own + size_, own + pitch_, 0);
    Index first = i;
    for (; size_ - first > strip / 2; first += strip)
      subtract_rows_above<strip>(upper_.data(), pitch_, i, first);
    if (first < size_) subtract_rows_above<strip / 2>(upper_.data(), pitch_, i, first);
    if (!(own[i] > least_pivot * source[subset[i]])) return false;
    const double reciprocal = 1 / std::sqrt(own[i]);
    own[i] = reciprocal;
    for (Index j = i + 1; j < size_; ++j) own[j] *= reciprocal;
  }
  return true;
}

bool Cholesky::factor(Square a) {
  std::vector<Index> all(a.size);
  std::iota(all.begin(), all.end(), 0);
  return factor(a, all);
}

void Cholesky::solve(Vector& b) const {
  const auto after = [&](Index i) { return std::span(b).subspan(i + 1); };
  for (Index i = 0; i < size_; ++i) {
    b[i] *= upper_[(i * pitch_) + i];
    if (b[i] != 0) add_scaled(after(i), -b[i], beyond_diagonal(i));
  }
  for (Index i = size_ - 1; i >= 0; --i)
    b[i] = (b[i] - dot(beyond_diagonal(i), after(i))) * upper_[(i * pitch_) + i];
}

}  // namespace jacana::kernels::descent
