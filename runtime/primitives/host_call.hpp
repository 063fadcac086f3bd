#pragma once

#include <functional>

#include "runtime/core/tensor_data.hpp"

namespace jacana::ops {

/// Calls `f`, whose results have these types, on tensors that it can read: at once outside any trace, and
/// otherwise whenever a result is evaluated. A batch is looped over. `name` must have static storage.
Tensors call_on_host(std::string_view name, const std::function<Tensors(const Tensors&)>& f,
                     const Tensors& inputs, const Types& results);

/// The same, but `f` does not run for a member of a batch that has left the branch or loop of this call.
Tensors call_where_wanted(std::string_view name, const std::function<Tensors(const Tensors&)>& f,
                          const Tensors& inputs, const Types& results);

/// Passes the values to `write`, each time that the program gets here.
void print_on_host(std::string_view name, const std::function<void(const Tensors&)>& write,
                   const Tensors& values);

/// `call_on_host`, but in program order and even if no result is used. It has no derivative.
Tensors call_as_effect(std::string_view name, const std::function<Tensors(const Tensors&)>& f,
                       const Tensors& inputs, const Types& results);

/// `call_on_host` for a routine on raw buffers, which always waits until a result is evaluated.
Tensors call_routine(std::string_view name, std::shared_ptr<const ir::Routine> routine, const Tensors& inputs,
                     const Types& results);

}  // namespace jacana::ops
