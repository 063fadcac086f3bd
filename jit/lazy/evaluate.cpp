#include "jit/lazy/evaluate.hpp"

#include <algorithm>
#include <utility>

#include "jacana/error.hpp"
#include "jit/base/counters.hpp"
#include "jit/base/lru_cache.hpp"
#include "jit/base/per_thread.hpp"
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

struct Summaries {
  std::vector<std::weak_ptr<ir::Deferred>> values;
  /// How many were left by the last sweep.
  std::size_t kept = 0;
};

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

void note_summaries(const ir::Values& values) {
  constexpr std::int64_t most_bytes = 64 << 20;
  // A few are likely to be parts of one computation, which should be fused.
  constexpr std::size_t least_count = 8;
  Summaries& noted = base::per_thread<Summaries>();
  for (const ir::Value& value : values) {
    if (value->is_summary()) noted.values.push_back(value);
  }
  // Sweeping only as the list grows by half keeps the work linear.
  if (noted.values.size() < least_count + noted.kept + (noted.kept / 2)) return;
  const Summaries swept = std::exchange(noted, {});
  ir::Values unread;
  std::int64_t bytes = 0;
  for (const auto& weak : swept.values) {
    ir::Value value = weak.lock();
    if (!value || !value->is_summary()) continue;
    bytes += value->claimed_bytes();
    unread.push_back(std::move(value));
  }
  if (bytes <= most_bytes || unread.size() < least_count) {
    noted.values.assign(unread.begin(), unread.end());
    noted.kept = unread.size();
    return;
  }
  // The newest may yet be fused into its user.
  unread.pop_back();
  noted.values = {values.begin(), values.end()};
  for (const ir::Value& value : unread) {
    try {
      // One by one, so that one cached program serves them all.
      evaluate({value});
    } catch (const IndexError&) {
      continue;  // It belongs to whoever reads that value.
    }
  }
}

ir::Value copied_to(const ir::Value& value, ir::Device device) {
  if (location_of(value->device()) == location_of(device)) return value;
  ir::TensorType type = value->type();
  ir::Buffer copy = exec::moved(value->data(), type.bytes(), type.device, device);
  type.device = location_of(device);
  return std::make_shared<ir::Deferred>(std::move(type), std::move(copy));
}

}  // namespace jacana::lazy
