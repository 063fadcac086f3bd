#include "jacana/inspect.hpp"

#include "jit/base/counters.hpp"
#include "jit/base/settings.hpp"
#include "jit/cuda/gpu.hpp"

namespace jacana {

std::string_view version() { return JACANA_VERSION; }

std::vector<std::string> devices() {
  std::vector<std::string> names = {"cpu"};
  for (const ir::Device gpu : cuda::usable_gpus()) names.push_back(to_string(gpu));
  return names;
}

Stats stats() {
  const base::Counters& counters = base::counters;
  return {
      .kernels_compiled = counters.kernels_compiled,
      .kernel_launches = counters.kernel_launches,
      .cache_hits = counters.cache_hits,
      .compile_seconds = 1e-9 * static_cast<double>(counters.compile_nanoseconds),
      .bytes_allocated = counters.bytes_allocated,
      .peak_bytes = counters.peak_live_bytes - counters.live_bytes_at_reset,
      .loop_fallbacks = counters.loop_fallbacks,
      .interpreted_launches = counters.interpreted_launches,
      .host_fallbacks = counters.host_fallbacks,
  };
}

void reset_stats() {
  base::Counters& counters = base::counters;
  for (auto* counter : {&counters.kernels_compiled, &counters.kernel_launches, &counters.interpreted_launches,
                        &counters.cache_hits, &counters.compile_nanoseconds, &counters.loop_fallbacks,
                        &counters.host_fallbacks, &counters.bytes_allocated}) {
    *counter = 0;
  }
  const std::int64_t live = counters.live_bytes;
  counters.live_bytes_at_reset = live;
  counters.peak_live_bytes = live;
}

namespace config {

int threads() { return base::thread_count(); }
void set_threads(std::int64_t count) { base::set_thread_count(count); }

std::int64_t memory_limit() { return base::memory_limit(); }
void set_memory_limit(std::int64_t bytes) { base::set_memory_limit(bytes); }

std::string_view isa() { return to_string(base::isa()); }
void set_isa(std::string_view name) { base::set_isa(name); }

}  // namespace config
}  // namespace jacana
