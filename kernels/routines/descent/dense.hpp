#pragma once

#include <cstdint>
#include <span>
#include <vector>

/// The solvers of Jacobian descent. They work on one row and column for each loss, in double precision, and
/// are given finite numbers.
namespace jacana::kernels::descent {

using Index = std::int64_t;
using Vector = std::vector<double>;
using Values = std::span<const double>;

/// A view of a dense, row-major, square matrix.
struct Square {
  const double* data = nullptr;
  Index size = 0;

  double operator()(Index i, Index j) const { return data[(i * size) + j]; }
  Values row(Index i) const { return {data + (i * size), static_cast<std::size_t>(size)}; }
};

/// Over the length of `a`.
double dot(Values a, Values b);
/// y += factor x.
void add_scaled(std::span<double> y, double factor, Values x);
Vector product(Square a, Values x);
Vector uniform_weights(Index count);
/// What a solver gives if its matrix is no Gramian.
Vector failure(Index count);
/// Rounding can take a square below zero.
double clamped_sqrt(double x);

/// G / tr G, or zeros if the trace is zero or below `least_trace`.
Vector with_unit_trace(Square gramian, double least_trace);

/// U^T U of a symmetric matrix, of which it reads the upper triangle.
class Cholesky {
 public:
  /// Of the rows and columns in `subset`. False if that is not positive definite beyond rounding.
  bool factor(Square a, std::span<const Index> subset);
  bool factor(Square a);
  /// Replaces b by A^-1 b.
  void solve(Vector& b) const;

 private:
  Values beyond_diagonal(Index i) const {
    return Values(upper_).subspan((i * pitch_) + i + 1, size_ - i - 1);
  }

  Index size_ = 0;
  Index pitch_ = 0;  ///< Rows end in zeros, so that a strip of them may run past the last column.
  Vector upper_;     ///< With reciprocals on the diagonal.
};

}  // namespace jacana::kernels::descent
