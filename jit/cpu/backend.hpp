#pragma once

#include "jit/backend/backend.hpp"
#include "jit/base/isa.hpp"

namespace jacana::cpu {

const backend::Backend& backend_for(ir::Isa isa);

}  // namespace jacana::cpu
