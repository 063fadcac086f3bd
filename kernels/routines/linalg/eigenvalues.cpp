// Eigenvalues of general matrices, from the Schur form. Only the real QR iteration is Eigen's: the rest of
// its solvers is slow to compile, does not balance, and gives no left eigenvectors.
#include "kernels/routines/linalg/eigenvalues.hpp"

#include <Eigen/Eigenvalues>
#include <array>
#include <numeric>

#include "kernels/routines/linalg/elements.hpp"

namespace jacana::kernels::linalg {
namespace {

constexpr double double_epsilon = std::numeric_limits<double>::epsilon();
/// A quotient by a gap of this relative size keeps a third of its digits.
constexpr double least_gap = 4e-11;

/// Replaces A by D^-1 A D, whose rows are about as large as its columns, and returns the exponents of D.
template <class T>
std::vector<Index> balance_by_similarity(Matrix<T>& a) {
  std::vector<Index> exponents(a.rows());
  bool changed = true;
  for (int sweep = 0; changed && sweep < 100; ++sweep) {
    changed = false;
    for (Index i = 0; i < a.rows(); ++i) {
      double row = 0;
      double column = 0;
      for (Index j = 0; j < a.rows(); ++j) {
        row = std::max(row, rough_size(a(i, j)));
        column = std::max(column, rough_size(a(j, i)));
      }
      const Index step = row == 0 || column == 0 ? 0 : (std::ilogb(row) - std::ilogb(column)) / 2;
      for (Index j = 0; j < a.rows() && step != 0; ++j) {
        if (j == i) continue;
        a(i, j) = shifted(a(i, j), -step);
        a(j, i) = shifted(a(j, i), step);
      }
      exponents[i] += step;
      changed = changed || step != 0;
    }
  }
  return exponents;
}

/// A = U T U^H, on the way to a triangular T. U has no rows if it is not wanted.
template <class T>
struct Schur {
  Matrix<T> t;
  Matrix<T> u;

  /// Applies on both sides the Givens rotation of coordinates p and q that takes (x, y) to (r, 0). These rows
  /// of T are zero before column `begin`, and these columns from row `end` on.
  void rotate(Index p, Index q, std::array<T, 2> xy, Index begin, Index end) {
    if (xy[1] == 0.0) return;
    balance(xy.data(), 2);
    const double length = std::sqrt(std::norm(xy[0]) + std::norm(xy[1]));
    const auto mix = [](T& a, T& b, T c, T s) {
      const T first = (c * a) + (s * b);
      b = (conjugate(c) * b) - (conjugate(s) * a);
      a = first;
    };
    const T c = xy[0] / length;
    const T s = xy[1] / length;
    for (Index j = begin; j < t.cols(); ++j) mix(t(p, j), t(q, j), conjugate(c), conjugate(s));
    for (Index i = 0; i < std::min(end, t.rows()); ++i) mix(t(i, p), t(i, q), c, s);
    for (Index i = 0; i < u.rows(); ++i) mix(u(i, p), u(i, q), c, s);
  }

  /// Makes T(q, column) zero, against the element on the subdiagonal.
  void eliminate(Index q, Index column, Index end) {
    rotate(column + 1, q, {t(column + 1, column), t(q, column)}, column, end);
    t(q, column) = 0;
  }

  Schur<Complex> as_complex() const {
    return {matrix_of<Complex>(t.rows(), t.cols(), t), matrix_of<Complex>(u.rows(), u.cols(), u)};
  }
};

/// Wilkinson's shift: the eigenvalue of the 2 x 2 block at k that is nearer to its last element.
Complex wilkinson_shift(const Matrix<Complex>& t, Index k) {
  const Complex half = (t(k, k) - t(k + 1, k + 1)) / 2.0;
  const Complex coupling = t(k, k + 1) * t(k + 1, k);
  const Complex root = std::sqrt((half * half) + coupling);
  const Complex sum = std::real(std::conj(half) * root) < 0 ? half - root : half + root;
  return sum == 0.0 ? t(k + 1, k + 1) : t(k + 1, k + 1) - (coupling / sum);
}

/// The QR iteration, on a Hessenberg matrix whose largest element is about 1. False if it does not converge.
bool triangularise(Schur<Complex>& schur) {
  Matrix<Complex>& t = schur.t;
  const auto splits_at = [&](Index i) {
    const double scale = rough_size(t(i - 1, i - 1)) + rough_size(t(i, i));
    return rough_size(t(i, i - 1)) <= double_epsilon * std::max(scale, double_epsilon);
  };
  for (Index last = t.rows() - 1; last > 0; --last) {
    for (int step = 1; !splits_at(last); ++step) {
      if (step > 1000) return false;
      Index first = last - 1;
      while (first > 0 && !splits_at(first)) --first;
      if (first > 0) t(first, first - 1) = 0;
      // Now and then an unrelated shift breaks a cycle, such as that of a permutation matrix.
      const Complex shift = step % 10 == 0 ? t(last, last) + (t(last, last - 1) * Complex(0.6, 0.45))
                                           : wilkinson_shift(t, last - 1);
      schur.rotate(first, first + 1, {t(first, first) - shift, t(first + 1, first)}, first, first + 3);
      for (Index k = first; k + 2 <= last; ++k) schur.eliminate(k + 2, k, k + 4);
    }
    t(last, last - 1) = 0;
  }
  return true;
}

/// The real iteration leaves a 2 x 2 block for each conjugate pair. It is split with the upper one first.
bool triangularise_real(const Schur<double>& hessenberg, Schur<Complex>& schur) {
  const bool vectors = hessenberg.u.rows() > 0;
  Eigen::RealSchur<Matrix<double>> solver(0);
  if (solver.computeFromHessenberg(hessenberg.t, hessenberg.u, vectors).info() != Eigen::Success)
    return false;
  const Matrix<double>& t = solver.matrixT();
  schur = Schur<double>{t, vectors ? solver.matrixU() : hessenberg.u}.as_complex();
  for (Index k = 0; k + 1 < t.rows(); ++k) {
    if (t(k + 1, k) == 0) continue;
    const double half = (t(k, k) - t(k + 1, k + 1)) / 2;
    const double height = std::sqrt(std::max(0.0, -(half * half) - (t(k, k + 1) * t(k + 1, k))));
    schur.rotate(k, k + 1, {Complex(half, height), t(k + 1, k)}, k, k + 2);
    schur.t(k, k) = {t(k + 1, k + 1) + half, height};
    schur.t(k + 1, k + 1) = std::conj(schur.t(k, k));
  }
  return true;
}

double length_of(const Complex* first, Index count) {
  return std::sqrt(
      std::accumulate(first, first + count, 0.0, [](double sum, Complex z) { return sum + std::norm(z); }));
}

/// Of length 1, for a triangle of this norm.
Matrix<Complex> right_eigenvectors(const Matrix<Complex>& t, double norm) {
  auto x = matrix_of<Complex>(t.rows(), t.cols(), [](Index i, Index j) { return i == j ? 1 : 0; });
  for (Index j = 0; j < t.cols(); ++j) {
    for (Index k = j; k >= 0; --k) {
      const Complex gap = t(j, j) - t(k, k);
      if (k < j) x(k, j) /= rough_size(gap) < double_epsilon * norm ? double_epsilon * norm : gap;
      if (rough_size(x(k, j)) > 0x1p200) balance(&x(0, j), j + 1);
      for (Index i = 0; i < k; ++i) x(i, j) += t(i, k) * x(k, j);
    }
    const double length = length_of(&x(0, j), j + 1);
    for (Index i = 0; i <= j; ++i) x(i, j) /= length;
  }
  return x;
}

/// X^-H. Each column comes from T where it can, so that a defective eigenvalue does not spoil the others.
Matrix<Complex> left_eigenvectors(const Matrix<Complex>& t, const Matrix<Complex>& x, double norm) {
  auto y = matrix_of<Complex>(t.rows(), t.cols(), [](Index, Index) { return 0; });
  for (Index i = 0; i < t.cols(); ++i) {
    y(i, i) = 1.0 / std::conj(x(i, i));
    for (Index j = i + 1; j < t.cols(); ++j) {
      const bool repeated = std::abs(t(i, i) - t(j, j)) <= least_gap * norm;
      for (Index k = i; k < j; ++k) y(j, i) += y(k, i) * std::conj(repeated ? x(k, j) : t(k, j));
      y(j, i) /= std::conj(repeated ? -x(j, j) : t(i, i) - t(j, j));
    }
  }
  return y;
}

/// A perturbation of size `noise` moves an eigenvalue by up to that times its condition number, the length of
/// its left vector. For a defective one that bound is far too wide, and the spread of its cluster replaces
/// it.
std::vector<Derivatives> derivatives_of(const Matrix<Complex>& t, const Matrix<Complex>& y, double noise) {
  const Index n = t.rows();
  const auto gap = [&](Index i, Index j) { return i == j ? HUGE_VAL : std::abs(t(i, i) - t(j, j)); };
  std::vector<double> radius(n);
  bool defective = false;
  for (Index i = 0; i < n; ++i) {
    const double condition = length_of(&y(0, i), n);
    defective = defective || !(condition * least_gap < 1);
    radius[i] = noise * condition;
    for (Index j = 0; j < n; ++j) radius[i] = std::fmin(radius[i], 4 * gap(i, j));
  }
  std::vector<Derivatives> all(n, defective ? Derivatives::of_value : Derivatives::all);
  for (Index i = 0; i < n; ++i) {
    for (Index j = 0; j < n; ++j) {
      if (j != i && gap(i, j) <= radius[i] + radius[j]) all[i] = Derivatives::none;
    }
  }
  return all;
}

/// Undoes `balance_by_similarity`, with the largest element of each right vector at about 1.
void unbalance(Matrix<Complex>& right, Matrix<Complex>& left, const std::vector<Index>& exponents) {
  for (Index j = 0; j < right.cols(); ++j) {
    Index top = std::numeric_limits<int>::min();
    for (Index i = 0; i < right.rows(); ++i) {
      if (right(i, j) != 0.0) top = std::max(top, exponents[i] + std::ilogb(rough_size(right(i, j))));
    }
    for (Index i = 0; i < right.rows(); ++i) {
      right(i, j) = shifted(right(i, j), exponents[i] - top);
      left(i, j) = shifted(left(i, j), top - exponents[i]);
    }
  }
}

/// Rounding in the complex steps must not show: simple eigenvalues of a real matrix have real or conjugate
/// vectors.
void restore_symmetry(Matrix<Complex>& vectors, const Matrix<Complex>& t,
                      const std::vector<Derivatives>& known) {
  for (Index j = 0; j < t.cols(); ++j) {
    if (known[j] == Derivatives::none || t(j, j).imag() > 0) continue;
    for (Index i = 0; i < t.rows(); ++i)
      vectors(i, j) = t(j, j).imag() == 0 ? vectors(i, j).real() : std::conj(vectors(i, j - 1));
  }
}

void store_no_eigenvalues(const Task& task) {
  std::ranges::for_each(task.out.first(std::min<std::size_t>(task.out.size(), 3)), store_nan<Complex>);
  if (task.out.size() > 1) store_nan<double>(task.out[3]);
}

template <class T>
void eig_of(const Task& task) {
  const Index n = task.in[0].rows;
  const bool vectors = task.out.size() > 1;
  Schur<T> hessenberg{load<T>(task.in[0]),
                      matrix_of<T>(vectors ? n : 0, n, [](Index i, Index j) { return i == j ? 1 : 0; })};
  if (!all_finite(hessenberg.t)) return store_no_eigenvalues(task);
  const std::vector<Index> exponents = balance_by_similarity(hessenberg.t);
  const Index exponent = balance(hessenberg.t.data(), n * n, 1);
  for (Index j = 0; j < n; ++j) {
    for (Index i = j + 2; i < n; ++i) hessenberg.eliminate(i, j, n);
  }
  Schur<Complex> schur = hessenberg.as_complex();
  const double norm = std::max(length_of(schur.t.data(), n * n), 1.0);
  bool paired = false;
  if constexpr (std::is_same_v<T, double>) paired = triangularise_real(hessenberg, schur);
  if (!paired && !triangularise(schur)) return store_no_eigenvalues(task);

  const Matrix<Complex>& t = schur.t;
  std::vector<Index> order(n);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Index i) { return std::tuple(t(i, i).real(), t(i, i).imag(), i); });
  store<Complex>(task.out[0], [&](Index, Index j) { return shifted(t(order[j], order[j]), exponent); });
  if (!vectors) return;

  const Matrix<Complex> x = right_eigenvectors(t, norm);
  const Matrix<Complex> y = left_eigenvectors(t, x, norm);
  const std::vector<Derivatives> known =
      derivatives_of(t, y, norm * std::max(4 * element<double>(task.in[1], 0, 0), least_gap));
  Matrix<Complex> right = schur.u * x;
  Matrix<Complex> left = schur.u * y;
  if (paired) {
    restore_symmetry(right, t, known);
    restore_symmetry(left, t, known);
  }
  unbalance(right, left, exponents);
  store<Complex>(task.out[1], [&](Index i, Index j) { return right(i, order[j]); });
  store<Complex>(task.out[2], [&](Index i, Index j) {
    // That of a defective eigenvalue may have overflowed, and no derivative that is given depends on it.
    return known[order[j]] == Derivatives::none && !is_finite(left(i, order[j])) ? 0 : left(i, order[j]);
  });
  store<double>(task.out[3], [&](Index, Index j) { return static_cast<double>(known[order[j]]); });
}

}  // namespace

void eig(const Task& task) { (task.complex ? eig_of<Complex> : eig_of<double>)(task); }

}  // namespace jacana::kernels::linalg
