#include "runtime/solve/jacobian_matrix.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace jacana::solve {

template <class Visit>
void JacobianMatrix::for_each(Visit visit) const {
  for (Index row = 0, at = 0; row < rows_; ++row) {
    if (structure_) {
      for (; at < structure_->indptr[row + 1]; ++at) visit(at, row, structure_->indices[at]);
    } else {
      for (Index column = 0; column < columns_; ++column) visit(at++, row, column);
    }
  }
}

JacobianMatrix::JacobianMatrix(std::vector<double> values, std::shared_ptr<const CsrStructure> structure,
                               const Vector& weights, Index columns)
    : values_(std::move(values)), structure_(std::move(structure)), rows_(weights.size()), columns_(columns) {
  constexpr double least = std::numeric_limits<double>::min();
  // Squares are taken relative to the largest entry, or they could overflow.
  Vector largest = Vector::Constant(columns_, least);
  for_each([&](Index at, Index row, Index column) {
    values_[at] *= weights[row];
    largest[column] = std::max(largest[column], std::abs(values_[at]));
  });
  column_norms_ = Vector::Zero(columns_);
  for_each([&](Index at, Index /*row*/, Index column) {
    const double share = values_[at] / largest[column];
    column_norms_[column] += share * share;
  });
  column_scales_.resize(columns_);
  for (Index column = 0; column < columns_; ++column) {
    const double norm = largest[column] * std::sqrt(column_norms_[column]);
    column_norms_[column] = std::isfinite(norm) ? norm : 0;
    column_scales_[column] = column_norms_[column] >= least ? norm : 1;
  }
}

bool JacobianMatrix::is_finite() const {
  return std::ranges::all_of(values_, [](double value) { return std::isfinite(value); });
}

Vector JacobianMatrix::normalized() const {
  Vector entries(values_.size());
  for_each(
      [&](Index at, Index /*row*/, Index column) { entries[at] = values_[at] / column_scales_[column]; });
  return entries;
}

Vector JacobianMatrix::times(const Vector& step) const {
  Vector change = Vector::Zero(rows_);
  for_each([&](Index at, Index row, Index column) { change[row] += values_[at] * step[column]; });
  return change;
}

Vector JacobianMatrix::transposed_times(const Vector& residuals) const {
  Vector gradient = Vector::Zero(columns_);
  for_each([&](Index at, Index row, Index column) { gradient[column] += values_[at] * residuals[row]; });
  return gradient;
}

void JacobianMatrix::hold(const Flags& held) {
  if (!held.any()) return;
  for_each([&](Index at, Index /*row*/, Index column) {
    if (held[column]) values_[at] = 0;
  });
}

}  // namespace jacana::solve
