#pragma once

#include <functional>

#include "runtime/core/primitive.hpp"

namespace jacana::autodiff {

/// `value`, a function of `x` alone, with the derivative `tangent(x, dx)` in place of that of its formula.
Tensor with_tangent(const Tensor& x, const Tensor& value, const trace::Regularity& regularity,
                    std::function<Tensor(const Tensor& x, const Tensor& dx)> tangent);

}  // namespace jacana::autodiff
