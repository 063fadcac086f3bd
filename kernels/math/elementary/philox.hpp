#pragma once

#include <array>

#include "jit/kernel/scalar.hpp"

namespace jacana::kernels {

/// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011): 128 random bits for a counter and a key, all as i32.
std::array<ir::Scalar, 4> philox(std::array<ir::Scalar, 4> counter, std::array<ir::Scalar, 2> key);

}  // namespace jacana::kernels
