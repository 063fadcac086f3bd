#pragma once

#include "runtime/core/tensor_data.hpp"

namespace jacana {

/// Throws `ValueError` unless the device can be used. An empty name gives `otherwise`.
Device device_named(std::string_view operation, std::string_view name, Device otherwise = Device::cpu);

namespace ops {

/// `x` on this device. Outside a trace, elements that have to move are evaluated and copied now.
Tensor placed(const Tensor& x, Device device);

/// For a constant that the library makes on the host: it goes with operands on any device.
inline Tensor unplaced(const Tensor& x) { return placed(x, Device::any); }

/// For indices, and for what is assigned at them: from the host they may go to a GPU's `tensor`.
inline Tensor going_with(const Tensor& x, const Tensor& tensor) {
  return is_gpu(device_of(tensor)) && device_of(x) == Device::cpu ? unplaced(x) : x;
}

/// `x`, moved if it is not in this device's memory.
inline Tensor moved(const Tensor& x, Device device) {
  return location_of(device_of(x)) == location_of(device) ? x : placed(x, location_of(device));
}

}  // namespace ops
}  // namespace jacana
