#include "jit/exec/evaluate.hpp"

#include "jit/exec/counters.hpp"
#include "jit/exec/lru_cache.hpp"
#include "jit/exec/program.hpp"

namespace jacana::exec {
namespace {

constexpr std::size_t most_cached_words = 2 << 20;

std::shared_ptr<const Program> program_for(const ir::Capture& capture) {
  // Never destroyed, so that other threads and static destructors may still evaluate at exit.
  static auto& cache = *new LruCache<Program>(most_cached_words);
  const Target target = Target::current();
  ir::Key key;
  target.encode(key);
  if (!capture.encode(key)) return compile(capture.graph(), target);
  if (auto known = cache.find(key)) {
    ++counters.cache_hits;
    return known;
  }
  auto fresh = compile(capture.graph(), target);
  cache.insert(std::move(key), fresh);
  return fresh;
}

}  // namespace

void evaluate(ir::Values values) {
  std::erase_if(values, [](const ir::Value& value) { return value->ready(); });
  if (values.empty()) return;
  const ir::Capture capture(values, {}, ir::Capture::Keep::shared_work);
  std::vector<ir::Buffer> results = program_for(capture)->run(capture.data());
  for (std::size_t i = 0; i < results.size(); ++i) capture.outputs()[i]->resolve(std::move(results[i]));
}

}  // namespace jacana::exec
