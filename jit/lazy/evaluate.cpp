#include "jit/lazy/evaluate.hpp"

#include <algorithm>

#include "jit/base/counters.hpp"
#include "jit/base/lru_cache.hpp"
#include "jit/exec/devices.hpp"
#include "jit/exec/program.hpp"
#include "jit/lazy/capture.hpp"

namespace jacana::lazy {
namespace {

constexpr std::size_t most_cached_words = 2 << 20;

std::shared_ptr<const exec::Program> program_for(const ir::Capture& capture) {
  // Never destroyed, so that other threads and static destructors may still evaluate at exit.
  static auto& cache = *new base::LruCache<exec::Program>(most_cached_words);
  const auto target = exec::Target::current(capture.device());
  ir::Key key;
  target.encode(key);
  if (!capture.encode(key)) return compile(capture.graph(), target);
  if (auto known = cache.find(key)) {
    ++base::counters.cache_hits;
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
  // Evaluated together, the others' work would move to this one's GPU.
  const ir::Device first = location_of(values[0]->device());
  const auto is_elsewhere = [&](const ir::Value& value) { return location_of(value->device()) != first; };
  if (std::ranges::any_of(values, is_elsewhere)) {
    ir::Values others;
    std::ranges::copy_if(values, std::back_inserter(others), is_elsewhere);
    std::erase_if(values, is_elsewhere);
    evaluate(std::move(values));
    evaluate(std::move(others));
    return;
  }
  const ir::Capture capture(values, {}, ir::Capture::Keep::shared_work);
  std::vector<ir::Buffer> results = program_for(capture)->run(capture.data());
  for (std::size_t i = 0; i < results.size(); ++i) capture.outputs()[i]->resolve(std::move(results[i]));
}

ir::Value copied_to(const ir::Value& value, ir::Device device) {
  if (location_of(value->device()) == location_of(device)) return value;
  ir::TensorType type = value->type();
  ir::Buffer copy = exec::moved(value->data(), type.bytes(), type.device, device);
  type.device = location_of(device);
  return std::make_shared<ir::Deferred>(std::move(type), std::move(copy));
}

}  // namespace jacana::lazy
