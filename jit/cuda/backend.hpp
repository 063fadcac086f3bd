#pragma once

#include "jit/backend/backend.hpp"

namespace jacana::cuda {

/// It describes its machine and prints code even if there is no such GPU.
const backend::Backend& backend_for(ir::Device gpu);

}  // namespace jacana::cuda
