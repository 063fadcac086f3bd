#pragma once

#include "tools/python/bridge.hpp"

/// Arrays of other libraries, through the buffer protocol and DLPack.
namespace jacana::python {

enum class Sharing : std::uint8_t { never, if_possible, required };

/// Empty if the object is no array.
std::optional<Tensor> import_array(nb::handle object, Sharing sharing);
Tensor import_dlpack(nb::handle object, Sharing sharing);

/// Read-only views of the tensor's memory, which they keep alive.
nb::object export_numpy(const Tensor& tensor);
/// An object with `__dlpack__`.
nb::object export_dlpack(const Tensor& tensor);

}  // namespace jacana::python
