#pragma once

#include "runtime/primitives/views.hpp"

/// How a tensor that is made of the host's numbers alone stays weak. One with axes is always a float or a
/// complex number: an integer that took a narrower dtype could wrap, and nobody could check that at the call.
namespace jacana::ops {

inline bool is_weak_float(const Tensor& x) { return x.is_weak() && is_inexact(x.dtype()); }

/// What rearranges or reduces such a tensor is weak too. To give a number a shape makes it an ordinary array.
inline bool is_weak_array(const Tensor& x) { return x.is_weak() && x.ndim() > 0; }

inline Tensor weak_if(bool weak, const Tensor& x) {
  const bool wide = x.dtype() == float64 || x.dtype() == complex128;
  return weak && wide && !x.is_weak() ? alias(x, true) : x;
}

/// Each result is weak if the tensor that stood for it in a trace was a weak float.
inline Tensors as_weak_as(const Tensors& traced, Tensors results) {
  for (std::size_t i = 0; i < results.size(); ++i) results[i] = weak_if(is_weak_float(traced[i]), results[i]);
  return results;
}

/// The same for a loop's carries, which must be weak both before and after a step.
inline Tensors as_weak_as(const Tensors& before, const Tensors& after, Tensors results) {
  for (std::size_t i = 0; i < results.size(); ++i)
    results[i] = weak_if(before[i].is_weak() && is_weak_float(after[i]), results[i]);
  return results;
}

}  // namespace jacana::ops
