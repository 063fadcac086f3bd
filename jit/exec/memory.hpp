#pragma once

#include <cstdint>
#include <memory>

#include "jit/ir/device.hpp"

namespace jacana::exec {

/// The most bytes that one tensor may take. Below it, no sum or product of sizes overflows.
inline constexpr std::int64_t largest_tensor_bytes = std::int64_t{1} << 56;

/// Uninitialised memory, aligned to a cache line. Large blocks come from a pool, because the first touch of a
/// fresh page costs ten times what filling it does. Throws `MemoryError`.
std::shared_ptr<void> allocate(std::int64_t bytes);
std::shared_ptr<void> allocate(std::int64_t bytes, ir::Device device);

/// Waits for what has been queued on a GPU.
void synchronize(ir::Device device);

/// Within one device's memory.
void copy(void* to, const void* from, std::int64_t bytes, ir::Device device);
/// Into the host's memory. It waits for a GPU.
void download(void* to, const void* from, std::int64_t bytes, ir::Device device);

template <class T>
T read(const void* address, ir::Device device) {
  T value{};
  download(&value, address, sizeof(T), device);
  return value;
}

/// The buffer itself if both devices have the same memory, and otherwise a copy.
std::shared_ptr<const void> moved(std::shared_ptr<const void> buffer, std::int64_t bytes, ir::Device from,
                                  ir::Device to);

/// Memory that its owner may overwrite once what depends on it has been evaluated.
std::shared_ptr<const void> borrow(const void* elements, std::shared_ptr<const void> owner);
/// The buffer itself, or a copy if it is borrowed.
std::shared_ptr<const void> lasting(std::shared_ptr<const void> buffer, std::int64_t bytes,
                                    ir::Device device);

}  // namespace jacana::exec
