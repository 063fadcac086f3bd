#pragma once

#include "jacana/tensor.hpp"

namespace jacana::ops {

/// A scalar argument from 0 to 1, in a float dtype. A plain number outside that range is refused. A tensor,
/// whose value is not known at the call, becomes NaN there.
Tensor checked_fraction(std::string_view operation, std::string_view name, const Tensor& value, DType dtype);

}  // namespace jacana::ops
