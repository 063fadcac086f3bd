#pragma once

#include "jit/ir/value.hpp"

namespace jacana::exec {

/// Makes the values ready. If it throws, they are as they were.
void evaluate(ir::Values values);

/// What `evaluate` would do. `show` is "graph", "kernels", "asm" or "dot".
std::string explain(const ir::Values& values, std::string_view show);

}  // namespace jacana::exec
