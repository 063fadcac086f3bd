#pragma once

#include "jit/kernel/element.hpp"
#include "kernels/math/floats/floats.hpp"

/// Arithmetic on real elements, where it depends on the dtype. Both operands have the same one.
namespace jacana::kernels {

using ir::Element;

Scalar less(const Element& a, const Element& b);
Scalar less_equal(const Element& a, const Element& b);
/// NaN if either is.
Scalar maximum(const Element& a, const Element& b);
Scalar minimum(const Element& a, const Element& b);

/// Python's `//` and `%`, exact for floats too. An integer divided by zero gives 0 in both.
Scalar floor_divide(const Element& a, const Element& b);
Scalar remainder(const Element& a, const Element& b);

/// Wraps. A negative exponent gives the reciprocal rounded towards zero, and 0 for a base of 0.
Scalar integer_power(const Element& base, const Element& exponent);

/// The neighbour of the float `from`, among the values of its dtype, that lies towards `to`.
Scalar nextafter(const Element& from, const Element& to);

}  // namespace jacana::kernels
