#pragma once

#include "kernels/routines/descent/dense.hpp"

namespace jacana::kernels::descent {

/// Minimises z^T H z / 2 + q^T z over z >= 0, for one H and any number of q. Threads may share it.
///
/// It guesses which elements are free, solves for them, and exchanges all that were guessed wrongly at once:
/// block principal pivoting (Júdice and Pires, 1994). Should that stall, an active-set method takes over,
/// whose every step descends. Both end at the exact solution.
class BoundedQp {
 public:
  /// H is `matrix`, whose trace is at most 1, plus a ridge. Where rounding has left that indefinite, the
  /// ridge is raised tenfold at a time.
  BoundedQp(Vector matrix, Index size, double ridge);

  /// False if the matrix is far from positive semidefinite. Nothing may then be solved.
  bool is_convex() const { return convex_; }
  Square hessian() const { return {hessian_.data(), size_}; }

  /// Computes H^-1, with which `project` solves for the bound elements when they are the fewer.
  /// It pays for many problems.
  void invert();

  /// The positive elements of `guess` are the first free set.
  Vector solve(Values q, Values guess) const;
  /// The v >= `bounds` with the least v^T H v.
  Vector project(Values bounds) const;

 private:
  class Search;

  Index size_;
  Vector hessian_;
  Vector inverse_;
  Vector root_diagonal_;
  Cholesky whole_;
  bool convex_ = false;
};

}  // namespace jacana::kernels::descent
