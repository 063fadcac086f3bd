#pragma once

#include "jit/kernel/element.hpp"

namespace jacana::kernels {

/// `x` in another dtype, such that `ir::narrow` of the result has rounded only once. Integers wrap; a float
/// saturates to an integer, and NaN gives 0; a complex number gives a real dtype its real part.
ir::Element cast(const ir::Element& x, DType dtype);

}  // namespace jacana::kernels
