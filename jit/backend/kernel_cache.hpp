#pragma once

#include "jit/base/counters.hpp"
#include "jit/base/lru_cache.hpp"
#include "jit/kernel/kernel.hpp"

namespace jacana::backend {

/// Equal for kernels that may share code. `key` comes with what else decides the code.
ir::Key key_of(const ir::Kernel& kernel, ir::Key key);

/// What `compile` gives, unless it has lately been called for an equal key.
template <class Compiled, class Compile>
std::shared_ptr<const Compiled> cached(ir::Key key, Compile compile) {
  constexpr std::size_t most_cached_words = 4 << 20;
  // Never destroyed, so that other threads and static destructors may still evaluate at exit.
  static auto& cache = *new base::LruCache<Compiled>(most_cached_words);
  if (auto known = cache.find(key)) {
    ++base::counters.cache_hits;
    return known;
  }
  const std::shared_ptr<const Compiled> fresh = compile();
  ++base::counters.kernels_compiled;
  cache.insert(std::move(key), fresh);
  return fresh;
}

}  // namespace jacana::backend
