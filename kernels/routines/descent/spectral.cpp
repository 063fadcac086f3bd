#include "kernels/routines/descent/weights.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "kernels/routines/linalg/orthogonal.hpp"
#include "kernels/routines/linalg/tolerance.hpp"

namespace jacana::kernels::descent {
namespace {

/// The eigenpairs that stand out from rounding errors of relative size `epsilon`.
class Spectrum {
 public:
  Spectrum(Square gramian, double epsilon) : size_(gramian.size), values_(size_), vectors_(size_ * size_) {
    const std::array in = {linalg::Input{gramian.data, size_, size_}};
    const std::array out = {linalg::Output{values_.data(), 1, size_},
                            linalg::Output{vectors_.data(), size_, size_}};
    linalg::eigh({.in = in, .out = out});
    const double cutoff = std::max(linalg::rank_tolerance(epsilon, size_) * values_.back(), 0.0);
    while (first_ < size_ && values_[first_] <= cutoff) ++first_;
  }

  /// Ascending.
  Values values() const { return Values(values_).subspan(first_); }

  /// V diag(f(values)) V^T x.
  Vector applied(const auto& f, Values x) const {
    const Square vectors{vectors_.data(), size_};
    Vector components(size_);
    for (Index i = 0; i < size_; ++i) add_scaled(components, x[i], vectors.row(i));
    for (Index k = 0; k < size_; ++k) components[k] = k < first_ ? 0 : components[k] * f(values_[k]);
    return product(vectors, components);
  }

 private:
  Index size_;
  Vector values_;
  Vector vectors_;
  Index first_ = 0;
};

}  // namespace

Vector imtlg(Square gramian, double epsilon) {
  Vector norms;
  for (Index i = 0; i < gramian.size; ++i) norms.push_back(clamped_sqrt(gramian(i, i)));
  Vector weights = Spectrum(gramian, epsilon).applied([](double value) { return 1 / value; }, norms);
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (double& weight : weights) weight = std::abs(total) < 1e-12 ? 0 : weight / total;
  return weights;
}

Vector aligned_mtl(Square gramian, Values preference, CommonScale scale) {
  const Spectrum spectrum(gramian, std::numeric_limits<float>::epsilon());
  const Values values = spectrum.values();
  if (values.empty()) return {preference.begin(), preference.end()};
  double common = values[scale == CommonScale::median ? (values.size() - 1) / 2 : 0];
  if (scale == CommonScale::mean) common = dot(values, uniform_weights(std::ssize(values)));
  return spectrum.applied([&](double value) { return std::sqrt(common / value); }, preference);
}

}  // namespace jacana::kernels::descent
