#pragma once

#include <atomic>
#include <cstdint>

namespace jacana::base {

/// What `stats()` reports.
struct Counters {
  std::atomic<std::int64_t> kernels_compiled;
  std::atomic<std::int64_t> kernel_launches;
  std::atomic<std::int64_t> interpreted_launches;
  std::atomic<std::int64_t> cache_hits;
  std::atomic<std::int64_t> compile_nanoseconds;
  std::atomic<std::int64_t> loop_fallbacks;
  std::atomic<std::int64_t> host_fallbacks;
  std::atomic<std::int64_t> bytes_allocated;
  std::atomic<std::int64_t> live_bytes;
  std::atomic<std::int64_t> peak_live_bytes;
  std::atomic<std::int64_t> live_bytes_at_reset;
};

inline Counters counters;

}  // namespace jacana::base
