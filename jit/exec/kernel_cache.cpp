#include "jit/exec/kernel_cache.hpp"

#include "jit/cuda/kernel.hpp"
#include "jit/exec/counters.hpp"
#include "jit/exec/lru_cache.hpp"
#include "jit/x86/backend.hpp"

namespace jacana::exec {
namespace {

constexpr std::size_t most_cached_words = 4 << 20;

std::int64_t pack(std::int32_t high, std::int32_t low) {
  return static_cast<std::int64_t>((static_cast<std::uint64_t>(high) << 32) |
                                   static_cast<std::uint32_t>(low));
}

/// `key` comes with what else decides the code.
ir::Key key_of(const ir::Kernel& kernel, ir::Key key) {
  key.insert(key.end(), {std::ssize(kernel.instructions), std::ssize(kernel.accesses)});
  key.reserve(key.size() + (3 * kernel.instructions.size()) + (5 * kernel.accesses.size()));
  for (const auto& [op, type, operands, immediate] : kernel.instructions) {
    const int kind = (static_cast<int>(op) << 8) | static_cast<int>(type);
    key.insert(key.end(), {pack(kind, operands[0]), pack(operands[1], operands[2]), immediate});
  }
  for (const ir::Access& access : kernel.accesses) {
    key.insert(key.end(),
               {pack(access.buffer, static_cast<int>(access.storage)), pack(access.offset, access.stride),
                pack(access.lane_offset, access.mask), access.displacement, access.constant_stride});
  }
  for (const ir::Table& table : kernel.tables) {
    key.push_back(pack(static_cast<int>(table.type), static_cast<std::int32_t>(table.entries.size())));
    key.insert(key.end(), table.entries.begin(), table.entries.end());
  }
  return key;
}

template <class Compiled, class Compile>
std::shared_ptr<const Compiled> cached(ir::Key key, Compile compile) {
  // Never destroyed, so that other threads and static destructors may still evaluate at exit.
  static auto& cache = *new LruCache<Compiled>(most_cached_words);
  if (auto known = cache.find(key)) {
    ++counters.cache_hits;
    return known;
  }
  const std::shared_ptr<const Compiled> fresh = compile();
  ++counters.kernels_compiled;
  cache.insert(std::move(key), fresh);
  return fresh;
}

}  // namespace

std::shared_ptr<const ir::CompiledKernel> compiled(const ir::Kernel& kernel, ir::Isa isa) {
  return cached<ir::CompiledKernel>(key_of(kernel, {static_cast<int>(isa)}),
                                    [&] { return x86::compile(kernel, isa); });
}

std::shared_ptr<const cuda::LoadedKernel> compiled(const ir::Kernel& kernel, const cuda::Mapping& mapping,
                                                   ir::Device gpu) {
  const auto [loops, team, width, arguments] = mapping;
  return cached<cuda::LoadedKernel>(key_of(kernel, {ordinal_of(gpu), loops, team, width, arguments}), [&] {
    return std::make_shared<const cuda::LoadedKernel>(cuda::Gpu::get(gpu), kernel, mapping);
  });
}

}  // namespace jacana::exec
