#include "kernels/routines/blocked/vectors.hpp"

#include <array>

#include "jit/base/wide.hpp"

namespace jacana::kernels::blocked {
namespace {

constexpr Index lanes = 4;
using Lanes __attribute__((vector_size(lanes * sizeof(double)), aligned(sizeof(double)), may_alias)) = double;

const Lanes& lanes_at(const double* x) { return *reinterpret_cast<const Lanes*>(x); }
Lanes& lanes_at(double* x) { return *reinterpret_cast<Lanes*>(x); }
double total(const Lanes& x) { return (x[0] + x[2]) + (x[1] + x[3]); }

namespace wide {

JACANA_WIDE double dot(const double* x, const double* y, Index count) {
  Lanes even = {};
  Lanes odd = {};
  Index i = 0;
  for (; i + (2 * lanes) <= count; i += 2 * lanes) {
    even += lanes_at(x + i) * lanes_at(y + i);
    odd += lanes_at(x + i + lanes) * lanes_at(y + i + lanes);
  }
  double sum = total(even + odd);
  for (; i < count; ++i) sum += x[i] * y[i];
  return sum;
}

JACANA_WIDE void divide(double* x, Index count, double divisor) {
  Index i = 0;
  for (; i + lanes <= count; i += lanes) lanes_at(x + i) /= divisor;
  for (; i < count; ++i) x[i] /= divisor;
}

JACANA_WIDE void subtract_rows(double* y, const double* factors, Index stride, ConstView rows) {
  const Index count = rows.columns;
  Index k = 0;
  for (; k + 4 <= rows.rows; k += 4) {
    const std::array f = {factors[k * stride], factors[(k + 1) * stride], factors[(k + 2) * stride],
                          factors[(k + 3) * stride]};
    const std::array x = {rows.row(k), rows.row(k + 1), rows.row(k + 2), rows.row(k + 3)};
    Index j = 0;
    for (; j + lanes <= count; j += lanes) {
      lanes_at(y + j) = lanes_at(y + j) - (f[0] * lanes_at(x[0] + j)) - (f[1] * lanes_at(x[1] + j)) -
                        (f[2] * lanes_at(x[2] + j)) - (f[3] * lanes_at(x[3] + j));
    }
    for (; j < count; ++j)
      y[j] = y[j] - (f[0] * x[0][j]) - (f[1] * x[1][j]) - (f[2] * x[2][j]) - (f[3] * x[3][j]);
  }
  for (; k < rows.rows; ++k) {
    const double factor = factors[k * stride];
    const double* x = rows.row(k);
    Index j = 0;
    for (; j + lanes <= count; j += lanes) lanes_at(y + j) -= factor * lanes_at(x + j);
    for (; j < count; ++j) y[j] -= factor * x[j];
  }
}

JACANA_WIDE void add_symmetric_product(double* y, ConstView a, const double* x, Index count) {
  const Index side = a.columns;
  const auto add_terms = [&](Index i, Index begin, Index end) {
    for (Index j = begin; j < end; ++j) {
      y[i] += a.row(i)[j] * x[j];
      if (j > i) y[j] += a.row(i)[j] * x[i];
    }
  };
  Index i = 0;
  for (; i + 4 <= count; i += 4) {
    const std::array rows = {a.row(i), a.row(i + 1), a.row(i + 2), a.row(i + 3)};
    const std::array own = {x[i], x[i + 1], x[i + 2], x[i + 3]};
    Lanes first = {};
    Lanes second = {};
    Lanes third = {};
    Lanes fourth = {};
    Index j = i + 4;
    for (; j + lanes <= side; j += lanes) {
      const Lanes factors = lanes_at(x + j);
      const Lanes p = lanes_at(rows[0] + j);
      const Lanes q = lanes_at(rows[1] + j);
      const Lanes r = lanes_at(rows[2] + j);
      const Lanes s = lanes_at(rows[3] + j);
      first += p * factors;
      second += q * factors;
      third += r * factors;
      fourth += s * factors;
      lanes_at(y + j) += ((p * own[0]) + (q * own[1])) + ((r * own[2]) + (s * own[3]));
    }
    const std::array sums = {total(first), total(second), total(third), total(fourth)};
    for (Index k = 0; k < 4; ++k) {
      y[i + k] += sums[k];
      add_terms(i + k, i + k, i + 4);
      add_terms(i + k, j, side);
    }
  }
  for (; i < count; ++i) add_terms(i, i, side);
}

JACANA_WIDE PoleSums sum_over_poles(const double* weights, const double* poles, Index count, double shift) {
  Lanes values = {};
  Lanes slopes = {};
  Index i = 0;
  for (; i + lanes <= count; i += lanes) {
    const Lanes inverse = 1 / (lanes_at(poles + i) - shift);
    const Lanes term = lanes_at(weights + i) * inverse;
    values += term;
    slopes += term * inverse;
  }
  PoleSums sums{total(values), total(slopes)};
  for (; i < count; ++i) {
    const double inverse = 1 / (poles[i] - shift);
    sums.value += weights[i] * inverse;
    sums.slope += weights[i] * inverse * inverse;
  }
  return sums;
}

}  // namespace wide
}  // namespace

double dot(const double* x, const double* y, Index count) { return wide::dot(x, y, count); }
void divide(double* x, Index count, double divisor) { wide::divide(x, count, divisor); }

void subtract_rows(double* y, const double* factors, Index stride, ConstView rows) {
  wide::subtract_rows(y, factors, stride, rows);
}

void add_symmetric_product(double* y, ConstView a, const double* x, Index count) {
  wide::add_symmetric_product(y, a, x, count);
}

PoleSums sum_over_poles(const double* weights, const double* poles, Index count, double shift) {
  return wide::sum_over_poles(weights, poles, count, shift);
}

}  // namespace jacana::kernels::blocked
