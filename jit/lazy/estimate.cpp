#include "jit/lazy/estimate.hpp"

#include <algorithm>

#include "jit/base/ieee_mode.hpp"
#include "jit/base/lru_cache.hpp"
#include "jit/exec/program.hpp"
#include "jit/schedule/pipeline.hpp"

namespace jacana::lazy {
namespace {

/// Of a tensor that is written, and later read.
constexpr double cycles_per_byte = 1.0 / 8;
constexpr double cycles_per_step = 100;

Estimate estimate_of(const passes::Schedule& schedule) {
  Estimate total;
  const auto add_bodies = [&](const passes::ProcedureStep& step) {
    const auto* loop = std::get_if<ir::Loop>(&step.procedure.kind);
    const std::int64_t repeats = loop != nullptr ? loop->length : 1;
    // The condition of a `While` is taken to cost nothing.
    for (const passes::Schedule& body :
         std::span(step.bodies).subspan(std::holds_alternative<ir::While>(step.procedure.kind) ? 1 : 0)) {
      const Estimate once = estimate_of(body);
      total.cycles += once.cycles * static_cast<double>(repeats);
      total.bytes = std::max(total.bytes, once.bytes);
    }
  };
  const auto add_own = [&](const auto& step) { total.cycles += step.cycles; };
  const ir::Overloaded add_step{
      add_own,
      [&](const passes::ProcedureStep& step) { add_bodies(step); },
  };
  for (const passes::Step& step : schedule.steps) {
    std::visit(add_step, step);
    total.cycles += cycles_per_step;
    for (const passes::SlotUse& use : slots_of(step))
      total.cycles += use.written ? static_cast<double>(schedule.slots[use.slot].bytes) * cycles_per_byte : 0;
  }
  total.bytes += static_cast<double>(schedule.arena_bytes);
  return total;
}

}  // namespace

Estimate estimate(const ir::Capture& capture, bool fused) {
  constexpr std::size_t most_cached_words = 1 << 19;
  // Never destroyed, so that other threads may still take derivatives at exit.
  static auto& cache = *new base::LruCache<Estimate>(most_cached_words);
  auto target = exec::Target::current(capture.device());
  target.fusion = target.fusion && fused;
  ir::Key key;
  target.encode(key);
  const bool cacheable = capture.encode(key);
  if (const auto known = cacheable ? cache.find(key) : nullptr) return *known;
  const base::IeeeMode mode;
  const Estimate fresh = estimate_of(make_schedule(capture.graph(), target.options()));
  if (cacheable) cache.insert(std::move(key), std::make_shared<const Estimate>(fresh));
  return fresh;
}

}  // namespace jacana::lazy
