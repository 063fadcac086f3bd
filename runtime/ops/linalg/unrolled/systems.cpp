// LU, Cholesky and substitution. They take the routines' steps in the routines' order.
#include <ranges>

#include "kernels/math/floats/floats.hpp"
#include "runtime/ops/linalg/unrolled/factorisations.hpp"
#include "runtime/ops/linalg/unrolled/pivoting.hpp"

namespace jacana::ops::unrolled {
namespace {

enum class Triangle : std::uint8_t { lower, upper };
enum class Diagonal : std::uint8_t { ones, stored };

/// The rows `x` become the solution, which is all NaN if the diagonal has a zero.
void substitute(const Matrix& a, Triangle triangle, Diagonal diagonal, Terms& x) {
  Expansion& call = *x[0].expansion;
  const std::size_t n = a.size();
  const auto at = [&](std::size_t step) { return triangle == Triangle::lower ? step : n - 1 - step; };
  Terms divisors = diagonal_of(a);
  if (diagonal == Diagonal::stored) {
    Term singular = call.truth(false);
    for (const Term pivot : divisors) singular = singular | all_zero({pivot});
    // A NaN in the first unknown reaches all the others.
    divisors[at(0)] = select(singular, call.number(kernels::not_a_number), divisors[at(0)]);
  }
  for (std::size_t step = 0; step < n; ++step) {
    const std::size_t j = at(step);
    if (diagonal == Diagonal::stored) x[j] = x[j] / divisors[j];
    for (std::size_t later = step + 1; later < n; ++later)
      x[at(later)] = minus_product(x[at(later)], a[at(later)][j], x[j]);
  }
}

/// Row i moves to `positions[i]`, or with `back` comes from there.
Terms permuted(const Terms& x, const Terms& positions, bool back) {
  Expansion& call = *x[0].expansion;
  Terms y(x.size(), x[0]);
  for (std::int64_t to = 0; to < std::ssize(x); ++to) {
    for (std::int64_t from = 1; from < std::ssize(x); ++from) {
      const Term moves = back ? positions[to] == call.position(from) : positions[from] == call.position(to);
      y[to] = select(moves, x[from], y[to]);
    }
  }
  return y;
}

Terms with_lu(Expansion& call, const Terms& sides) {
  const Matrix factors = call.elements(1);
  Terms x = permuted(sides, call.elements(2)[0], false);
  substitute(factors, Triangle::lower, Diagonal::ones, x);
  substitute(factors, Triangle::upper, Diagonal::stored, x);
  return x;
}

Terms with_lu_adjoint(Expansion& call, Terms x) {
  const Matrix factors = transposed(call.elements(1));
  substitute(factors, Triangle::lower, Diagonal::stored, x);
  substitute(factors, Triangle::upper, Diagonal::ones, x);
  return permuted(x, call.elements(2)[0], true);
}

Terms with_lower(Expansion& call, Terms x) {
  substitute(call.elements(1), Triangle::lower, Diagonal::stored, x);
  return x;
}

Terms with_lower_adjoint(Expansion& call, Terms x) {
  substitute(transposed(call.elements(1)), Triangle::upper, Diagonal::stored, x);
  return x;
}

/// A term is a whole row, so that many right-hand sides fill the lanes.
void give_solution(Expansion& call, const auto& solve, bool for_tangents) {
  const std::int64_t n = call.rows(0);
  if (!call.affords(n, n * n, call.columns(0))) return;
  const Terms sides = call.whole_rows(0);
  Terms x = solve(call, sides);
  if (for_tangents) {
    const Term is_zero = all_zero(sides);
    for (Term& row : x) row = select(is_zero, call.number(0), row);
  }
  call.give(transposed({x}));
}

/// Exact if the two are equal.
constexpr auto mean_of_mirrored =
    on_scalars<[](ir::Scalar a, ir::Scalar b) { return select(a == b, a, (a * 0.5) + (b * 0.5)); }>("mean",
                                                                                                    5);

}  // namespace

void lu(Expansion& call) {
  const std::int64_t n = call.rows(0);
  if (!call.affords(n, n * n * n)) return;
  Matrix a = call.elements(0);
  const std::vector<Swap> swaps = factor(a);
  Terms positions;
  for (std::int64_t i = 0; i < n; ++i) positions.push_back(call.position(i));
  for (const Swap& swap : std::views::reverse(swaps)) swap.apply(positions);
  call.give(a);
  call.give({positions});
}

void solve_lu(Expansion& call) { give_solution(call, with_lu, false); }
void solve_lu_for_tangents(Expansion& call) { give_solution(call, with_lu, true); }
void solve_lu_adjoint(Expansion& call) { give_solution(call, with_lu_adjoint, true); }
void solve_lower(Expansion& call) { give_solution(call, with_lower, true); }
void solve_lower_adjoint(Expansion& call) { give_solution(call, with_lower_adjoint, true); }

void cholesky(Expansion& call) {
  const std::int64_t n = call.rows(0);
  if (!call.affords(n, n * n * n / 2)) return;
  const Matrix a = call.elements(0);
  Matrix l(n, Terms(n, call.number(0)));
  Terms scales;
  Terms inverse_scales;
  for (std::int64_t i = 0; i < n; ++i) {
    // A tiny row and its column are scaled up, so that their products do not underflow.
    const Term is_tiny = a[i][i] < call.number(0x1p-400);
    scales.push_back(select(is_tiny, call.number(0x1p400), call.number(1)));
    inverse_scales.push_back(select(is_tiny, call.number(0x1p-400), call.number(1)));
    for (std::int64_t j = 0; j <= i; ++j) {
      Term rest = (i == j ? a[i][i] : computed(mean_of_mirrored, {a[i][j], a[j][i]})) * scales[i] * scales[j];
      if (j > 0) {
        Term known = l[i][0] * l[j][0];
        for (std::int64_t k = 1; k < j; ++k) known = known + (l[i][k] * l[j][k]);
        rest = rest - known;
      }
      l[i][j] = i == j ? root(rest) : rest / l[j][j];
    }
  }
  // Whatever is not finite reaches the diagonal of its row, and so does a division by an earlier zero.
  const Term failure = select(all_zero({l.back().back()}), call.number(kernels::not_a_number),
                              nan_unless_finite(diagonal_of(l)));
  for (std::int64_t i = 0; i < n; ++i) {
    const Term scale = inverse_scales[i] + failure;
    for (std::int64_t j = 0; j < n; ++j) l[i][j] = j <= i ? l[i][j] * scale : failure;
  }
  call.give(l);
}

}  // namespace jacana::ops::unrolled
