#include "jit/exec/verdicts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <unordered_set>

#include "jacana/error.hpp"
#include "jit/exec/memory.hpp"
#include "jit/exec/reserve.hpp"
#include "jit/ir/effects.hpp"

namespace jacana::exec {

void check_verdicts(const Verdicts& verdicts, void* const* slots, ir::Device device) {
  for (const auto& [slot, check] : verdicts) {
    const auto position = read<std::int64_t>(slots[slot], device);
    if (position == std::numeric_limits<std::int64_t>::min() || rehearsing()) continue;
    throw IndexError(
        fmt::format("{0}: index {1} is out of range for an axis of extent {2}. Use {3} <= index < {2}.",
                    check.operation, position, check.extent, check.least));
  }
}

void check_before_effects(const Verdicts& verdicts, const std::vector<passes::Step>& steps,
                          std::vector<Action>& actions, ir::Device device) {
  if (verdicts.empty()) return;
  std::unordered_set<passes::SlotId> written;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const auto* step = std::get_if<passes::ProcedureStep>(&steps[i]);
    if (step != nullptr && has_effect(ir::Node{step->procedure})) {
      Verdicts reached = verdicts;
      std::erase_if(reached, [&](const auto& verdict) { return !written.contains(verdict.first); });
      actions[i] = [reached, device, action = std::move(actions[i])](void* const* slots) {
        check_verdicts(reached, slots, device);
        action(slots);
      };
      written.clear();
    }
    for (const passes::SlotUse& use : slots_of(steps[i])) {
      if (use.written) written.insert(use.slot);
    }
  }
}

}  // namespace jacana::exec
