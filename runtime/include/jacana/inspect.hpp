#pragma once

#include "jacana/tensor.hpp"

namespace jacana {

std::string_view version();

/// What `device` options accept on this machine.
std::vector<std::string> devices();

/// Counted over all threads since `reset_stats()`.
struct Stats {
  std::int64_t kernels_compiled = 0;
  std::int64_t kernel_launches = 0;
  std::int64_t cache_hits = 0;
  double compile_seconds = 0;
  std::int64_t bytes_allocated = 0;
  std::int64_t peak_bytes = 0;            ///< Above what was live at the reset.
  std::int64_t loop_fallbacks = 0;        ///< Operations that were looped over for want of a batching rule.
  std::int64_t interpreted_launches = 0;  ///< Launches on the portable path.
  std::int64_t host_fallbacks = 0;        ///< Work of another device that was done on the host.
};

Stats stats();
void reset_stats();  ///< `reset_stats()`: Sets the counters of stats() to zero.

/// `explain(x, /, show='kernels')`: What evaluating x would do, without doing it, as 'graph', 'kernels',
/// 'asm', 'cuda', 'ptx' or 'dot'. The name of a pass, such as 'simplify' or 'fuse', shows what that pass
/// leaves.
std::string explain(const Tensor& tensor, std::string_view show = "kernels");

/// Settings for the whole process. They start from JACANA_THREADS, JACANA_MEMORY_LIMIT and JACANA_ISA.
namespace config {

int threads();
void set_threads(std::int64_t count);

/// Bytes of intermediates that a batched Jacobian may hold.
std::int64_t memory_limit();
void set_memory_limit(std::int64_t bytes);

/// "avx512", "avx2" or "portable".
std::string_view isa();
void set_isa(std::string_view name);

/// For debugging: operations run one by one, and the first that makes a NaN throws `ValueError`.
bool check_nans();
void set_check_nans(bool enabled);

}  // namespace config
}  // namespace jacana
