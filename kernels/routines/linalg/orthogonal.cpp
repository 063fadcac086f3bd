#include "kernels/routines/linalg/orthogonal.hpp"

#include <Eigen/Eigenvalues>
#include <Eigen/QR>
#include <Eigen/SVD>

#include "kernels/routines/linalg/elements.hpp"

namespace jacana::kernels::linalg {
namespace {

template <class T>
Matrix<T> product(const Matrix<T>& a, const Matrix<T>& b) {
  return a * b;
}

/// `corner`, continued by the identity.
template <class T>
Matrix<T> extended(const Matrix<T>& corner, Index rows, Index columns) {
  return matrix_of<T>(rows, columns, [&](Index i, Index j) {
    return i < corner.rows() && j < corner.cols() ? corner(i, j) : static_cast<T>(i == j);
  });
}

template <class T>
class Qr {
 public:
  explicit Qr(Matrix<T> a) : exponents_(balance_columns(a)), factors_(a) {}

  Matrix<T> r(Index rows) const {
    return matrix_of<T>(rows, factors_.cols(), [&](Index i, Index j) {
      return i <= j ? shifted(factors_.matrixQR()(i, j), exponents_[j]) : T{};
    });
  }

  /// The first columns of Q, with the very first mixed by `corner`.
  Matrix<T> q(Index columns, const Matrix<T>& corner = {}) const {
    Matrix<T> result = extended(corner, factors_.rows(), columns);
    factors_.householderQ().applyThisOnTheLeft(result);
    return result;
  }

 private:
  std::vector<Index> exponents_;
  Eigen::HouseholderQR<Matrix<T>> factors_;
};

template <class T>
void qr_of(const Task& task) {
  const auto a = load<T>(task.in[0]);
  if (!all_finite(a)) return (void)std::ranges::for_each(task.out, store_nan<T>);
  const Qr<T> factors(a);
  store<T>(task.out[0], factors.q(task.out[0].columns));
  store<T>(task.out[1], factors.r(task.out[1].rows));
}

/// For real values followed by vectors.
template <class T>
void store_failure(const Task& task) {
  store_nan<double>(task.out[0]);
  std::ranges::for_each(task.out.subspan(1), store_nan<T>);
}

template <class T>
struct Eigensystem {
  Eigen::VectorXd values;
  Matrix<T> vectors;
  bool converged = false;
};

/// The two stages of Eigen's solver, called apart: the second is then real, and the first shares its
/// reflections with `Qr`, so that there is less to compile.
template <class T>
Eigensystem<T> eigensystem_of(Matrix<T> a, bool vectors) {
  const Index n = a.rows();
  // The second stage judges what is negligible as if the largest element were about 1.
  const Index exponent = balance(a.data(), a.size(), 1);
  const Eigen::Tridiagonalization<Matrix<T>> reduced(a);
  Eigen::VectorXd diagonal(n);
  Eigen::VectorXd below(n - 1);
  for (Index i = 0; i < n; ++i) diagonal(i) = std::real(reduced.packedMatrix()(i, i));
  for (Index i = 1; i < n; ++i) below(i - 1) = std::real(reduced.packedMatrix()(i, i - 1));
  Eigen::SelfAdjointEigenSolver<Matrix<double>> solver;
  solver.computeFromTridiagonal(diagonal, below,
                                vectors ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly);

  Eigensystem<T> system{solver.eigenvalues(), {}, solver.info() == Eigen::Success};
  for (Index i = 0; i < n; ++i) system.values(i) = shifted(system.values(i), exponent);
  if (!vectors) return system;
  system.vectors = matrix_of<T>(n, n, solver.eigenvectors());
  reduced.matrixQ().applyThisOnTheLeft(system.vectors);
  return system;
}

template <class T>
void eigh_of(const Task& task) {
  auto a = load_hermitian_part<T>(task.in[0]);
  if (!all_finite(a)) return store_failure<T>(task);
  const bool vectors = task.out.size() > 1;
  const Eigensystem<T> system = eigensystem_of(std::move(a), vectors);
  if (!system.converged) return store_failure<T>(task);
  store<double>(task.out[0], [&](Index, Index j) { return system.values(j); });
  if (vectors) store<T>(task.out[1], system.vectors);
}

/// A unitary matrix that is close to the right singular vectors. Jacobi's method then needs about one sweep,
/// not ten, and an error in it costs time but no accuracy.
template <class T>
Matrix<T> guess_right_vectors(const Matrix<T>& a) {
  const Index n = a.cols();
  const Matrix<T> ascending = eigensystem_of(product(adjoint_of(a), a), true).vectors;
  return matrix_of<T>(n, n, [&](Index i, Index j) { return ascending(i, n - 1 - j); });
}

template <class T>
void svd_of(const Task& task) {
  auto a = load<T>(task.in[0]);
  if (!all_finite(a)) return store_failure<T>(task);
  const Index exponent = balance(a.data(), a.size(), 1);
  const bool wide = a.rows() < a.cols();
  if (wide) a = adjoint_of(a);
  const Index n = a.cols();
  const bool vectors = task.out.size() > 1;
  const auto left = [&] { return task.out[wide ? 2 : 1]; };
  if (n == 0) return store<T>(left(), [](Index i, Index j) { return i == j ? 1 : 0; });

  constexpr Index least_worth_guessing = 8;
  const bool guesses = n >= least_worth_guessing;
  const Matrix<T> guess = guesses ? guess_right_vectors(a) : Matrix<T>();
  const Qr<T> factors(guesses ? product(a, guess) : a);
  const Eigen::JacobiSVD<Matrix<T>, Eigen::NoQRPreconditioner> solver(
      factors.r(n), vectors ? Eigen::ComputeFullU | Eigen::ComputeFullV : 0);
  if (solver.info() != Eigen::Success) return store_failure<T>(task);
  store<double>(task.out[0], [&](Index, Index j) { return shifted(solver.singularValues()(j), exponent); });
  if (!vectors) return;
  store<T>(left(), factors.q(left().columns, solver.matrixU()));
  store<T>(task.out[wide ? 1 : 2], guesses ? product(guess, solver.matrixV()) : solver.matrixV());
}

}  // namespace

void qr(const Task& task) { (task.complex ? qr_of<Complex> : qr_of<double>)(task); }

void eigh(const Task& task) { (task.complex ? eigh_of<Complex> : eigh_of<double>)(task); }

void svd(const Task& task) { (task.complex ? svd_of<Complex> : svd_of<double>)(task); }

}  // namespace jacana::kernels::linalg
