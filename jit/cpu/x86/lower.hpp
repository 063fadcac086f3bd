#pragma once

#include "jit/base/isa.hpp"
#include "jit/cpu/x86/program.hpp"
#include "jit/kernel/kernel.hpp"
#include "jit/kernel/speculation.hpp"

namespace jacana::x86 {

/// Selects the instructions of a kernel. `bets` is empty, or comes from `find_speculation`.
Program lower(const ir::Kernel& kernel, ir::Isa isa, const ir::Bets& bets);

}  // namespace jacana::x86
