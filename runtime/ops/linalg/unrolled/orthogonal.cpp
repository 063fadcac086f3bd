#include <limits>

#include "kernels/math/elementary/exponential.hpp"
#include "kernels/math/elementary/logarithm.hpp"
#include "runtime/ops/linalg/unrolled/factorisations.hpp"
#include "runtime/ops/linalg/unrolled/pivoting.hpp"

namespace jacana::ops::unrolled {
namespace {

/// The greatest power of two up to a positive number, but not a subnormal one.
constexpr auto binade =
    on_scalars<[](ir::Scalar x) { return max(x & kernels::infinity, 0x1p-1022); }>("binade", 2);
/// A quotient by a difference of this relative size keeps a third of its digits.
constexpr auto least_divisor =
    on_scalars<[](ir::Scalar epsilon) { return kernels::exp(kernels::log(epsilon) * (2.0 / 3)); }>(
        "least_divisor", 50);

/// I - weight v v^T, where v is 1 in row `first` and has this tail below it.
struct Reflection {
  std::size_t first;
  Terms tail;
  Term weight;

  void apply(Terms& column) const {
    Term along = column[first];
    for (std::size_t i = 0; i < tail.size(); ++i) along = along + (tail[i] * column[first + 1 + i]);
    along = along * weight;
    column[first] = column[first] - along;
    for (std::size_t i = 0; i < tail.size(); ++i)
      column[first + 1 + i] = minus_product(column[first + 1 + i], tail[i], along);
  }
};

/// Householder's reflection that clears a column below row `k`, with the signs that LAPACK gives.
Reflection clear_below(Terms& column, std::size_t k) {
  Expansion& call = *column[0].expansion;
  const Term zero = call.number(0);
  const Term head = column[k];
  Term squares = column[k + 1] * column[k + 1];
  for (std::size_t i = k + 2; i < column.size(); ++i) squares = squares + (column[i] * column[i]);
  const Term reflects = call.number(std::numeric_limits<double>::min()) < squares;
  const Term image = root((head * head) + squares) * select(head < zero, call.number(1), call.number(-1));
  Reflection reflection{k, {}, select(reflects, (image - head) / image, zero)};
  for (std::size_t i = k + 1; i < column.size(); ++i)
    reflection.tail.push_back(select(reflects, column[i] / (head - image), zero));
  column[k] = select(reflects, image, head);
  return reflection;
}

void divide_by(Terms& x, Term power_of_two) {
  const Term reciprocal = power_of_two.expansion->number(1) / power_of_two;
  for (Term& element : x) element = element * reciprocal;
}

}  // namespace

void qr(Expansion& call) {
  const std::int64_t m = call.rows(0);
  const std::int64_t n = call.columns(0);
  const std::int64_t inner = call.result_columns(0);
  if (!call.affords(std::max(m, n), m * std::min(m, n) * (n + inner))) return;
  Matrix columns = transposed(call.elements(0));
  const Term failure = nan_unless_finite(flattened(columns));
  Terms units;
  for (Terms& column : columns) {
    // Only an extreme column is scaled, so that its squares stay in range.
    const Term size = largest_magnitude(column);
    const Term is_moderate = (call.number(0x1p-200) < size) & (size < call.number(0x1p200));
    divide_by(column, units.emplace_back(select(is_moderate, call.number(1), computed(binade, {size}))));
  }
  std::vector<Reflection> reflections;
  for (std::int64_t k = 0; k < std::min(m - 1, n); ++k) {
    reflections.push_back(clear_below(columns[k], k));
    for (std::int64_t j = k + 1; j < n; ++j) reflections[k].apply(columns[j]);
  }

  Matrix q(inner, Terms(m, call.number(0)));
  for (std::int64_t j = 0; j < inner; ++j) {
    q[j][j] = call.number(1);
    for (std::int64_t k = std::min(j, std::ssize(reflections) - 1); k >= 0; --k) reflections[k].apply(q[j]);
    for (Term& element : q[j]) element = element + failure;
  }
  Matrix r(inner, Terms(n, failure));
  for (std::int64_t j = 0; j < n; ++j) {
    const Term unit = units[j] + failure;
    for (std::int64_t i = 0; i <= std::min(j, inner - 1); ++i) r[i][j] = columns[j][i] * unit;
  }
  call.give(transposed(q));
  call.give(r);
}

void dependent_columns(Expansion& call) {
  const std::int64_t n = call.rows(0);
  if (!call.affords(n, n * n * n / 2)) return;
  Matrix columns = transposed(call.elements(0));
  const Term tolerance = computed(least_divisor, {call.elements(1)[0][0]});
  Terms dependent;
  for (std::int64_t j = 0; j < n; ++j) {
    Terms& column = columns[j];
    column.resize(j + 1);
    // Twice, since one factor cannot take a subnormal column to about 1.
    for (int pass = 0; pass < 2; ++pass) divide_by(column, computed(binade, {largest_magnitude(column)}));
    Terms shares = column;
    Term squares = call.number(1);
    for (std::int64_t k = j - 1; k >= 0; --k) {
      const Term share = shares[k] / columns[k][k];
      squares = squares + (share * share);
      for (std::int64_t i = 0; i < k; ++i) shares[i] = minus_product(shares[i], share, columns[k][i]);
    }
    const Term bound = tolerance * root(squares);
    const Term depends = (magnitude(column[j]) < bound) | (magnitude(column[j]) == bound);
    dependent.push_back(select(depends, call.number(1), call.number(0)));
    column[j] = select(depends, call.number(1), column[j]);
  }
  call.give({dependent});
}

}  // namespace jacana::ops::unrolled
