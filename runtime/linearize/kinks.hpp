#pragma once

#include "runtime/linearize/pole_analysis.hpp"

/// The root of a zero whose tangent is zero too, like a distance on the diagonal, is only a kink. Were it
/// marked as singular, it would spoil all that it is mixed with, such as a whole Cholesky factor.
namespace jacana::autodiff {

/// A mark of the zeros of `x` whose tangent may not be zero; elsewhere it says nothing. None stands for all.
/// `values` has what the recorded tensors stand for.
std::optional<Tensor> steep_zeros(PoleAnalysis& analysis, const trace::Environment& values, const Tensor& x,
                                  int depth = 0);

/// `Facts::kink` for the result, from those of the operands.
Tensor inherited_kink(const trace::Equation& at, const FactList& x);

}  // namespace jacana::autodiff
