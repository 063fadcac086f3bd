#pragma once

#include <optional>

#include "jacana/tensor.hpp"

namespace jacana::ops {

/// `stop - start` for integer scalars, if the traced sums and multiples that gave them show it to be
/// constant.
std::optional<std::int64_t> constant_difference(const Tensor& start, const Tensor& stop);

}  // namespace jacana::ops
