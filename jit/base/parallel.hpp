#pragma once

#include <cstdint>
#include <functional>

namespace jacana::base {

/// Waking a worker costs about as much as this.
inline constexpr double least_parallel_cycles = 120e3;

/// Whether work of about this many cycles gains from threads, under the current settings.
bool worth_threads(double cycles);

/// Calls `task(begin, end)` over pieces that cover [0, count), on the configured number of threads and in
/// `IeeeMode`. Each `begin` is a multiple of `alignment`.
void parallel_for(std::int64_t count, std::int64_t alignment,
                  const std::function<void(std::int64_t, std::int64_t)>& task);

/// The same for work of about this many cycles, on threads only if it is worth them. It can be interrupted
/// before it starts and, if it is long, between its pieces. Work that is `unbounded` may take far longer, and
/// polls for itself.
void run_interruptibly(std::int64_t count, std::int64_t alignment, double cycles,
                       const std::function<void(std::int64_t, std::int64_t)>& task, bool unbounded = false);

}  // namespace jacana::base
