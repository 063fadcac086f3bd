#pragma once

#include "jit/schedule/schedule.hpp"

namespace jacana::source {

/// A launch as a static C function of this name, and whatever else it needs under longer names. It takes a
/// `void*` for each of the launch's buffers, and then one for its local memory if it has any.
std::string c_function(const passes::Launch& launch, const std::string& name);

}  // namespace jacana::source
