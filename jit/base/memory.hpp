#pragma once

#include <cstdint>
#include <memory>

#include "jit/base/device.hpp"

namespace jacana::base {

/// The most bytes that one tensor may take. Below it, no sum or product of sizes overflows.
inline constexpr std::int64_t largest_tensor_bytes = std::int64_t{1} << 56;

/// Uninitialised memory of the host, aligned to a cache line. Large blocks come from a pool, because the
/// first touch of a fresh page costs ten times what filling it does. Throws `MemoryError`.
std::shared_ptr<void> allocate(std::int64_t bytes);
/// A block from another allocator, which `stats()` then counts too.
std::shared_ptr<void> counted(std::shared_ptr<void> block, std::int64_t bytes);

/// Memory that its owner may overwrite once what depends on it has been evaluated.
ir::Buffer borrow(const void* elements, std::shared_ptr<const void> owner);
bool is_borrowed(const ir::Buffer& buffer);

}  // namespace jacana::base
