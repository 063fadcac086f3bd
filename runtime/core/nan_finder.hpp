#pragma once

#include "runtime/core/primitive.hpp"

/// With `config::check_nans`, each operation runs at once and its results are searched.
///
/// An operation of the user's that makes a NaN throws. A step inside a derivative rule, or inside a function
/// of the library, may make one only to discard it. So its result is just marked, and the error comes when a
/// marked NaN is read, or reaches an operation of the user's.
namespace jacana::trace {

bool finding_nans();

/// For an equation whose outputs are not traced.
void look_for_nans(const Equation& equation);
inline bool is_marked(const Tensor& x) { return x.internal().nan_origin != nullptr; }
/// Throws if `x` is marked.
void refuse_marked(const Tensor& x);

}  // namespace jacana::trace
