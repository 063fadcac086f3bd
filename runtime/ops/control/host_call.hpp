#pragma once

#include <functional>

#include "runtime/tensor/tensor_data.hpp"

namespace jacana::ops {

/// Calls `f`, whose results have these types, on tensors that it can read: at once outside any trace, and
/// otherwise whenever a result is evaluated. A batch is looped over. `name` must have static storage.
Tensors call_on_host(std::string_view name, const std::function<Tensors(const Tensors&)>& f,
                     const Tensors& inputs, const Types& results);

}  // namespace jacana::ops
