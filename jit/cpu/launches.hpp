#pragma once

#include "jit/backend/backend.hpp"
#include "jit/base/isa.hpp"

namespace jacana::cpu {

/// Null for a `ProcedureStep`.
std::unique_ptr<const backend::Executable> compile_step(const passes::Step& step, ir::Isa isa);

}  // namespace jacana::cpu
