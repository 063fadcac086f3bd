#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace jacana::ir {

/// Where a tensor is. Where two meet, the result is on the greater.
enum class Device : std::uint8_t {
  /// A scalar, or a constant of the library's own: it is in the host's memory, and goes with any operand.
  any,
  cpu,
  first_gpu,
};

/// Dense, row-major elements, in the memory of the device that their type names.
using Buffer = std::shared_ptr<const void>;

constexpr bool is_gpu(Device device) { return device >= Device::first_gpu; }
constexpr int ordinal_of(Device gpu) { return static_cast<int>(gpu) - static_cast<int>(Device::first_gpu); }
constexpr Device gpu_number(int ordinal) {
  return static_cast<Device>(static_cast<int>(Device::first_gpu) + ordinal);
}
/// Whose memory holds the elements.
constexpr Device location_of(Device device) { return is_gpu(device) ? device : Device::cpu; }

inline std::string to_string(Device device) {
  if (!is_gpu(device)) return "cpu";
  return ordinal_of(device) == 0 ? "cuda" : "cuda:" + std::to_string(ordinal_of(device));
}

}  // namespace jacana::ir
