#include "jit/exec/estimate.hpp"

#include <algorithm>

#include "jit/exec/ieee_mode.hpp"
#include "jit/exec/lru_cache.hpp"
#include "jit/exec/program.hpp"

namespace jacana::exec {
namespace {

/// Of a tensor that is written, and later read.
constexpr double cycles_per_byte = 1.0 / 8;
constexpr double cycles_per_step = 100;

Estimate estimate_of(const ir::Graph& graph, Target target) {
  const passes::Schedule schedule = target.schedule(graph);
  Estimate total;
  const auto add_body = [&](const ir::Graph& body, std::int64_t repeats) {
    const Estimate once = estimate_of(body, target);
    total.cycles += once.cycles * static_cast<double>(repeats);
    total.bytes = std::max(total.bytes, once.bytes);
  };
  const ir::Overloaded add_procedure{
      [&](const ir::Loop& op) { add_body(*op.body, op.length); },
      [&](const ir::While& op) { add_body(*op.body, 1); },
      [&](const ir::Branch& op) {
        add_body(*op.if_true, 1);
        add_body(*op.if_false, 1);
      },
      [](const ir::Call&) {},
  };
  const auto add_own = [&](const auto& step) { total.cycles += step.cycles; };
  const ir::Overloaded add_step{
      add_own,
      [&](const passes::Band& band) {
        for (const passes::Band::Member& member : band.members) std::visit(add_own, member);
      },
      [&](const passes::ProcedureStep& step) { std::visit(add_procedure, step.procedure.kind); },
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
  static auto& cache = *new LruCache<Estimate>(most_cached_words);
  Target target = Target::current(capture.device());
  target.fusion = target.fusion && fused;
  ir::Key key;
  target.encode(key);
  const bool cacheable = capture.encode(key);
  if (const auto known = cacheable ? cache.find(key) : nullptr) return *known;
  const IeeeMode mode;
  const Estimate fresh = estimate_of(capture.graph(), target);
  if (cacheable) cache.insert(std::move(key), std::make_shared<const Estimate>(fresh));
  return fresh;
}

}  // namespace jacana::exec
