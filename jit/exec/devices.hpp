#pragma once

#include "jit/backend/backend.hpp"

namespace jacana::exec {

/// What runs programs on this device under the current settings, and manages its memory.
const backend::Backend& backend_of(ir::Device device);

/// The buffer itself if both devices have the same memory, and otherwise a copy.
ir::Buffer moved(ir::Buffer buffer, std::int64_t bytes, ir::Device from, ir::Device to);

/// The buffer itself, or a copy if it is borrowed.
ir::Buffer lasting(ir::Buffer buffer, std::int64_t bytes, ir::Device device);

/// Buffers of these devices, all moved to one. Small ones from the host, such as a learning rate, travel
/// together.
std::vector<ir::Buffer> gathered_on(const backend::Backend& to, std::span<const ir::Buffer> buffers,
                                    std::span<const ir::Device> devices, std::span<const passes::Slot> slots);

}  // namespace jacana::exec
