#pragma once

#include "jit/cuda/gpu.hpp"

namespace jacana::cuda {

/// Device memory, aligned to 256 bytes. Freed blocks are kept for reuse, up to a quarter of the device,
/// since the driver's own calls wait for the whole device. Throws `MemoryError` if there is no room even
/// without them. An `exact` block is not rounded up or kept, so that a memory checker sees its end.
std::shared_ptr<void> allocate(const Gpu& gpu, std::int64_t bytes, bool exact = false);

}  // namespace jacana::cuda
