#pragma once

#include "jit/kernel/kernel.hpp"

namespace jacana::ir {

/// The instructions of `recorded` that are `kept` or that some store needs, in the sequence `order`,
/// renumbered.
Kernel without_dead_code(const Kernel& recorded, const std::vector<ValueId>& order,
                         const std::vector<ValueId>& kept = {});

}  // namespace jacana::ir
