#pragma once

#include "runtime/core/program.hpp"

namespace jacana::ops {

/// `Primitive::transpose` for a while loop, whose programs take the state and then the constants. The state
/// has a linear part, and a known part that decides when the loop ends.
Tensors transpose_while(const trace::Program& condition, const trace::Program& body, const Tensors& inputs,
                        const trace::Mask& linear, const Tensors& dy);

}  // namespace jacana::ops
