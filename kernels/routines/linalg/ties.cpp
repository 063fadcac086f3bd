#include "kernels/routines/linalg/ties.hpp"

#include "kernels/routines/linalg/elements.hpp"

namespace jacana::kernels::linalg {
namespace {

/// A quotient by a difference of this relative size keeps a third of its digits.
double least_divisor(double epsilon) { return std::cbrt(epsilon * epsilon); }

/// A computed eigenvalue or singular value, and what is known of its error.
struct Estimate {
  double value = 0;
  /// Changing each element by a share of itself moves the value by up to that share of this.
  double scale = 0;
  /// The factorisation's own error.
  double residual = 0;
};

class Rounding {
 public:
  Rounding(const Input& precision, double norm)
      : epsilon_(element<double>(precision, 0, 0)),
        least_normal_(element<double>(precision, 0, 1)),
        norm_(norm) {}

  bool are_equal(const Estimate& a, const Estimate& b) const {
    return std::abs(a.value - b.value) <= noise(a, b) + (16 * summed_ * size(a, b));
  }

  bool are_close(const Estimate& a, const Estimate& b, double scale) const {
    const double own = divisor_ * std::max(size(a, b), least_normal_);
    return std::abs(a.value - b.value) <= noise(a, b) + (((16 * summed_) + wide_divisor_) * scale) + own;
  }

  /// The small values of a graded matrix are accurate, but a function such as `exp` rounds them to one number
  /// and so loses their difference. Hence the gap is measured against the whole matrix.
  bool are_close(const Estimate& a, const Estimate& b) const { return are_close(a, b, norm_); }

 private:
  static double size(const Estimate& a, const Estimate& b) {
    return std::max(std::abs(a.value), std::abs(b.value));
  }
  double noise(const Estimate& a, const Estimate& b) const {
    return (2 * std::max(epsilon_, 2 * summed_) * std::max(a.scale, b.scale)) +
           (2 * (a.residual + b.residual));
  }

  double epsilon_;
  double least_normal_;
  double norm_;
  /// The epsilon of the sums that made the matrix. Those of half precision are taken in float32.
  double summed_ = std::min<double>(epsilon_, std::numeric_limits<float>::epsilon());
  double divisor_ = least_divisor(epsilon_);
  double wide_divisor_ = least_divisor(std::numeric_limits<double>::epsilon());
};

/// Replaces the bounds that hold for any matrix by those for this one, which are far tighter if it is graded.
template <class T>
void measure_errors(Matrix<T> a, const Matrix<T>& left, const Matrix<T>& right, std::vector<Estimate>& all) {
  const auto sizes = [](const Matrix<T>& x) {
    return matrix_of<double>(x.rows(), x.cols(), [&](Index i, Index j) { return std::abs(x(i, j)); });
  };
  const Index exponent = balance(a.data(), a.size());
  const Matrix<T> moved = a * right;
  const Matrix<T> diagonal = adjoint_of(left) * moved;
  const Matrix<double> reach = sizes(a) * sizes(right);
  for (Index i = 0; i < std::ssize(all); ++i) {
    double scale = 0;
    for (Index row = 0; row < a.rows(); ++row) scale += std::abs(left(row, i)) * reach(row, i);
    all[i].scale = std::min(all[i].scale, shifted(scale, exponent));
    all[i].residual = std::abs(shifted(diagonal(i, i), exponent) - all[i].value);
    for (Index j = 0; j < std::ssize(all); ++j) {
      const double coupling =
          shifted(std::max(rough_size(diagonal(i, j)), rough_size(diagonal(j, i))), exponent);
      const double gap = std::abs(all[i].value - all[j].value);
      if (j != i) all[i].residual += gap > coupling ? coupling * (coupling / gap) : coupling;
    }
  }
}

/// For each of the sorted values, the first of its group. A run is cut at its widest gap until its ends are
/// equal, so that a chain of small steps does not join values that are far apart.
std::vector<Index> groups_of(const std::vector<Estimate>& all, const Rounding& rounding) {
  std::vector<Index> groups(all.size());
  std::vector<std::pair<Index, Index>> runs = {{0, std::ssize(all) - 1}};
  const auto gap_after = [&](Index i) { return std::abs(all[i + 1].value - all[i].value); };
  while (!runs.empty()) {
    const auto [first, last] = runs.back();
    runs.pop_back();
    if (first == last || rounding.are_equal(all[first], all[last])) {
      std::fill(groups.begin() + first, groups.begin() + last + 1, first);
      continue;
    }
    Index cut = first;
    for (Index i = first; i < last; ++i) cut = gap_after(i) > gap_after(cut) ? i : cut;
    runs.insert(runs.end(), {{first, cut}, {cut + 1, last}});
  }
  return groups;
}

double stored(Gap gap) { return static_cast<double>(gap); }

template <class T>
void gaps_of(const Task& task, bool singular) {
  const Index count = task.in[1].columns;
  const auto value = [&](Index i) { return element<double>(task.in[1], 0, i); };
  const double norm = std::max(std::abs(value(0)), std::abs(value(count - 1)));
  const Rounding rounding(task.in.back(), norm);
  std::vector<Estimate> all(count);
  for (Index i = 0; i < count; ++i) all[i] = {value(i), norm};
  const auto close = [&](const Estimate& a, const Estimate& b) { return rounding.are_close(a, b); };
  const bool suspect =
      std::ranges::adjacent_find(all, close) != all.end() || (singular && close(all.back(), {}));
  if (!suspect || !std::isfinite(norm))
    return store<double>(task.out[0], [](Index, Index) { return stored(Gap::wide); });

  const auto left = load<T>(task.in[2]);
  measure_errors(singular ? load<T>(task.in[0]) : load_hermitian_part<T>(task.in[0]), left,
                 singular ? load<T>(task.in[3]) : left, all);
  const std::vector<Index> groups = groups_of(all, rounding);
  store<double>(task.out[0], [&](Index i, Index j) {
    if (i != j && groups[i] == groups[j]) return stored(Gap::none);
    if (i != j) return stored(close(all[i], all[j]) ? Gap::narrow : Gap::wide);
    if (!singular) return stored(Gap::wide);
    // The first of a group is its largest, and decides for all.
    if (rounding.are_equal(all[groups[i]], {})) return stored(Gap::none);
    return stored(rounding.are_close(all[i], {}, all[i].scale) ? Gap::narrow : Gap::wide);
  });
}

/// With the columns scaled to one size, column j of the inverse says how much of the others it takes to leave
/// what is new in column j. A small diagonal alone would miss the difference of two that are nearly parallel.
template <class T>
void dependent_columns_of(const Task& task) {
  auto r = load<T>(task.in[0]);
  const Index count = r.cols();
  const double tolerance = least_divisor(element<double>(task.in[1], 0, 0));
  auto* dependent = static_cast<double*>(task.out[0].data);
  std::vector<T> shares(count);
  for (Index j = 0; j < count; ++j) {
    balance(&r(0, j), j + 1, 1);
    std::copy_n(&r(0, j), j, shares.begin());
    double squares = 1;
    for (Index k = j - 1; k >= 0; --k) {
      const T share = shares[k] / r(k, k);
      squares += std::norm(share);
      for (Index i = 0; i < k; ++i) shares[i] -= share * r(i, k);
    }
    dependent[j] = std::abs(r(j, j)) <= tolerance * std::sqrt(squares) ? 1 : 0;
    if (dependent[j] != 0) r(j, j) = 1;
  }
}

}  // namespace

void eigenvalue_gaps(const Task& task) { (task.complex ? gaps_of<Complex> : gaps_of<double>)(task, false); }

void singular_value_gaps(const Task& task) {
  (task.complex ? gaps_of<Complex> : gaps_of<double>)(task, true);
}

void dependent_columns(const Task& task) {
  (task.complex ? dependent_columns_of<Complex> : dependent_columns_of<double>)(task);
}

}  // namespace jacana::kernels::linalg
