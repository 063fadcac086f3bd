#pragma once

#include "runtime/linearize/linear_map.hpp"

namespace jacana::jd {

/// J J^T for the Jacobian of a real vector by all the origins, in memory that does not grow with the size of
/// J. Undefined if they are all unconnected.
Tensor gramian_of(std::span<const trace::Equation> equations, const autodiff::Origins& origins,
                  const Tensor& losses);

}  // namespace jacana::jd
