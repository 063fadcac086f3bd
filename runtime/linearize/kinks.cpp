#include "runtime/linearize/kinks.hpp"

#include <algorithm>

#include "jacana/elementwise.hpp"
#include "runtime/linearize/marks.hpp"

namespace jacana::autodiff {
namespace {

using namespace trace;
using Zeros = std::optional<Tensor>;

/// Enough for a weighted sum of squares.
constexpr int deepest_kink_search = 6;

/// A term's tangent is zero if both factors are, or if one is and is not steep.
Zeros of_product(const Equation& at, const FactList& x, const std::vector<Zeros>& steep) {
  if ((!steep[0] && !x[1].active) || (!steep[1] && !x[0].active)) return std::nullopt;
  Tensor some_factor;
  Tensor each_factor;
  for (std::size_t side = 0; side < 2; ++side) {
    // A constant may be far larger than the result, so it is not searched.
    if (!x[side].active) continue;
    const auto in_result = [&](const Tensor& mark) {
      Tensors marks(2);
      marks[side] = mark;
      return reached(at, marks)[0];
    };
    const Tensor nonzero = ~is_zero(at.inputs[side]);
    if (x[1 - side].active) some_factor = either(some_factor, in_result(nonzero));
    if (!steep[side]) continue;
    const Tensor passes = in_result(either(nonzero, *steep[side]));
    each_factor = each_factor.defined() ? each_factor & passes : passes;
  }
  return some_factor.defined() && each_factor.defined() ? some_factor & each_factor
                                                        : either(some_factor, each_factor);
}

}  // namespace

std::optional<Tensor> steep_zeros(PoleAnalysis& analysis, const Environment& values, const Tensor& x,
                                  int depth) {
  if (analysis[x].facts.flat || !analysis[x].facts.active) return Tensor{};
  const Equation* recorded = analysis.producer_of(x);
  if (recorded == nullptr || depth == deepest_kink_search) return std::nullopt;
  const Regularity& regularity = recorded->regularity();
  if (is_quotient(regularity)) return steep_zeros(analysis, values, recorded->inputs[0], depth + 1);
  const Form form = regularity.form;
  if (form == Form::other || form == Form::elementwise || form == Form::composite) return std::nullopt;

  const FactList operands = analysis.operands_of(*recorded);
  std::vector<Zeros> steep;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    steep.push_back(operands[i].active ? steep_zeros(analysis, values, recorded->inputs[i], depth + 1)
                                       : Tensor{});
    if (!steep.back() && !is_product(form)) return std::nullopt;
  }
  const Equation at = values(*recorded);
  if (is_product(form)) return of_product(at, operands, steep);
  Tensors marks(operands.size());
  for (std::size_t i = 0; i < marks.size(); ++i) {
    // Terms that are not zero may cancel.
    if (operands[i].active)
      marks[i] = either(*steep[i], form == Form::move ? Tensor{} : ~is_zero(at.inputs[i]));
  }
  return reached(at, marks)[0];
}

Tensor inherited_kink(const Equation& at, const FactList& x) {
  Tensors kinks;
  for (const Facts& facts : x) kinks.push_back(facts.kink);
  const Form form = at.regularity().form;
  if (std::ranges::none_of(kinks, &Tensor::defined) || !(form == Form::move || is_pointwise(at))) return {};
  if (form == Form::move || form == Form::piecewise_linear) return reached(at, kinks)[0];
  std::optional<Tensor> in_all;
  Tensor absorbing;
  for (std::size_t i = 0; i < x.size(); ++i) {
    if (x[i].active) in_all = in_all ? both(*in_all, kinks[i]) : kinks[i];
    if (kinks[i].defined() && absorbs(at, x, i) && x[1 - i].active)
      absorbing = either(absorbing, kinks[i] & is_zero(at.inputs[i]));
  }
  return either(in_all.value_or(Tensor{}), absorbing);
}

}  // namespace jacana::autodiff
