#pragma once

#include "tools/python/bridge.hpp"

/// Arrays of other libraries, through the buffer protocol and DLPack.
namespace jacana::python {

enum class Sharing : std::uint8_t { never, if_possible, required };

/// Empty if the object is no array.
std::optional<Tensor> import_array(nb::handle object, Sharing sharing);
/// With `for_cpu`, the array may lie on a device that only its own library knows.
Tensor import_dlpack(nb::handle object, Sharing sharing, bool for_cpu = false);

/// Read-only views of the tensor's memory, which they keep alive.
nb::object export_numpy(const Tensor& tensor);
/// What `__dlpack__` and `__dlpack_device__` give.
nb::object export_dlpack(const Tensor& tensor, const nb::kwargs& options);
std::pair<int, int> dlpack_device(const Tensor& tensor);

}  // namespace jacana::python
