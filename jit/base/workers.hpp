#pragma once

#include <cstdint>
#include <functional>

/// All that runs on oneTBB.
namespace jacana::base {

/// How many threads may work for the caller, itself included: those of the arena that the host has called us
/// in. oneTBB's workers do not survive fork, so it is one in a child of a process that used them.
int available_threads();

/// Calls `task(first, last)` over pieces that cover [0, units), and returns when all have. `task` must not
/// throw. If other callers fill the arena, this one may only wait.
void share_out(std::int64_t units, int threads, const std::function<void(std::int64_t, std::int64_t)>& task);

}  // namespace jacana::base
