#pragma once

#include "jacana/error.hpp"
#include "jit/cuda/gpu.hpp"

namespace jacana::cuda {

/// Device memory, aligned to 256 bytes. Freed blocks are kept for reuse, up to a quarter of the device,
/// since the driver's own calls wait for the whole device. Throws `MemoryError` if there is no room even
/// without them. An `exact` block is not rounded up or kept, so that a memory checker sees its end.
std::shared_ptr<void> allocate(const Gpu& gpu, std::int64_t bytes, bool exact = false);

/// Returns the blocks that are kept for reuse to the driver.
void empty_cache(const Gpu& gpu);

/// Modules, launches and cuBLAS take device memory of their own. If `call` finds none, it is repeated once
/// the cache has been emptied.
template <class Call>
auto with_room(const Gpu& gpu, const Call& call) {
  try {
    return call();
  } catch (const MemoryError&) {
    empty_cache(gpu);
  }
  return call();
}

}  // namespace jacana::cuda
