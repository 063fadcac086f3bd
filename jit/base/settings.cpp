#include "jit/base/settings.hpp"

#include <fmt/core.h>
#include <oneapi/tbb/info.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "jacana/error.hpp"
#include "jit/base/environment.hpp"

namespace jacana::base {
namespace {

constexpr std::int64_t most_threads = 1024;

int checked_threads(std::string_view setting, std::int64_t count) {
  if (count >= 1 && count <= most_threads) return static_cast<int>(count);
  throw ValueError(
      fmt::format("{}: {} threads cannot be used. Choose 1 to {}.", setting, count, most_threads));
}

std::int64_t checked_limit(std::string_view setting, std::int64_t bytes) {
  if (bytes > 0) return bytes;
  throw ValueError(fmt::format("{}: the limit is {}. Give a positive number of bytes.", setting, bytes));
}

ir::Isa checked_isa(std::string_view setting, std::string_view name) {
  for (const ir::Isa isa : ir::all_isas) {
    if (name != to_string(isa)) continue;
    if (ir::can_run(isa)) return isa;
    throw ValueError(fmt::format("{}: this processor cannot run {}. The widest it runs is {}.", setting, name,
                                 to_string(ir::widest_isa())));
  }
  throw ValueError(fmt::format("{}: '{}' is unknown. Choose avx512, avx2, neon or portable.", setting, name));
}

std::int64_t default_tile_bytes() {
  return std::clamp<std::int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE) / 2, 192 << 10, 768 << 10);
}

std::int64_t default_memory_limit() {
  const std::int64_t physical = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return std::clamp(physical / 8, std::int64_t{64} << 20, std::int64_t{2} << 30);
}

struct Settings {
  std::atomic<int> threads = checked_threads(
      "JACANA_THREADS", environment_number("JACANA_THREADS", tbb::info::default_concurrency()));
  std::atomic<std::int64_t> tile_bytes = default_tile_bytes();
  std::atomic<std::int64_t> memory_limit =
      checked_limit("JACANA_MEMORY_LIMIT", environment_number("JACANA_MEMORY_LIMIT", default_memory_limit()));
  std::atomic<ir::Isa> isa = environment("JACANA_ISA").empty()
                                 ? ir::widest_isa()
                                 : checked_isa("JACANA_ISA", environment("JACANA_ISA"));
  std::atomic<bool> fusion = true;
  std::atomic<bool> guard_pages = false;
};

Settings& settings() {
  static Settings instance;
  return instance;
}

}  // namespace

int thread_count() { return settings().threads; }
void set_thread_count(std::int64_t count) { settings().threads = checked_threads("config.threads", count); }

std::int64_t memory_limit() { return settings().memory_limit; }
void set_memory_limit(std::int64_t bytes) {
  settings().memory_limit = checked_limit("config.memory_limit", bytes);
}

ir::Isa isa() { return settings().isa; }
void set_isa(std::string_view name) { settings().isa = checked_isa("config.isa", name); }

std::int64_t tile_bytes() { return settings().tile_bytes; }
void set_tile_bytes(std::int64_t bytes) { settings().tile_bytes = bytes; }

bool fusion_enabled() { return settings().fusion; }
void set_fusion_enabled(bool enabled) { settings().fusion = enabled; }

bool guard_pages_enabled() { return settings().guard_pages; }
void set_guard_pages_enabled(bool enabled) { settings().guard_pages = enabled; }

}  // namespace jacana::base
