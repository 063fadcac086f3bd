#pragma once

#include "runtime/core/program.hpp"

/// A guard turns a slope that is zero into NaN in the marked places, so that it cannot hide an infinity.
namespace jacana::autodiff {

/// Guards the marked places. Where each tangent is zero or infinite anyway, the other slopes may be made
/// `infinite` too. Then cotangents cannot cancel before they reach the pole, as those of exp(s) - s would.
Tensor guarded_slope(const Tensor& slope, const Tensor& mark, bool infinite = false);

/// The operands of an elementwise or matrix product, with the one that is not at `side` guarded wherever it
/// meets marked elements of that one. If `only` is defined, it limits which of its elements may change.
Tensors with_guarded_factor(const trace::Equation& product, std::size_t side, const Tensor& mark,
                            const Tensor& only = {}, bool infinite = false);

/// `rule(dx)`, with a guard on each slope that meets a marked element of `dx` and depends on a `varying`
/// tensor. The zeros of the other slopes hold nearby too. `infinite` is empty, or has a flag for each mark.
Tensors guarded_tangents(const std::function<Tensors(const Tensors&)>& rule, const Tensors& dx,
                         const Tensors& marks, const Tensors& varying, const trace::Mask& infinite = {});

/// `rule(d)` for a rule of the user's, where zeros win in all that multiplies, divides or solves with `d`.
Tensors with_zeros_winning(const std::function<Tensors(const Tensors&)>& rule, const Tensors& d);

}  // namespace jacana::autodiff
