#pragma once

#include <cstdint>
#include <functional>

namespace jacana::test {

/// How often the calling thread asks the C library for memory, or for a mutex, during `work`.
std::int64_t allocations_and_locks_in(const std::function<void()>& work);

}  // namespace jacana::test
