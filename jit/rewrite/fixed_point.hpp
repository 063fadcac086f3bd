#pragma once

#include "jit/kernel/element.hpp"

/// Sums of floats whose bits do not depend on their order. Each term is rounded to a fixed-point number,
/// scaled by the greatest term of its sum, and those add exactly as int64.
namespace jacana::passes::fixed_point {

/// The bits below the scale that a limb keeps, so that this many terms cannot overflow it.
std::int64_t digits_for(std::int64_t terms);

/// Of a term: an int64 that grows with its magnitude. It is 0 only for -0, which changes no sum.
extern const ir::ScalarFunction size;

/// Arguments: a term, the greatest size in its sum, and the digits. A float32 sum needs no low limb.
extern const ir::ScalarFunction high_limb;
extern const ir::ScalarFunction low_limb;

/// Arguments: a float to add the sum to, the greatest size, the digits, and the sums of both limbs.
extern const ir::ScalarFunction total;

}  // namespace jacana::passes::fixed_point
