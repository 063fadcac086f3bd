#pragma once

#include <atomic>

#include "runtime/core/tensor_data.hpp"

namespace jacana {

/// The latest that `next_tensor_id` has given, to a tensor or a trace.
inline std::atomic<TensorId> last_tensor_id = 0;

}  // namespace jacana
