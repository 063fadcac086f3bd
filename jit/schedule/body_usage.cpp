#include "jit/schedule/body_usage.hpp"

namespace jacana::passes {
namespace {

using namespace ir;

void note_accesses(const Launch& launch, const Footprint& footprint, std::size_t step,
                   std::vector<Usage>& slots) {
  std::vector<Usage*> by_argument(launch.arguments.size());
  for (const SlotUse& use : launch.buffers) by_argument[use.argument] = &slots[use.slot];
  for (const Instruction& instruction : launch.kernel.instructions) {
    const auto number = static_cast<std::size_t>(instruction.immediate);
    if (instruction.op == Op::address && by_argument[number] != nullptr) {
      // It may be passed to a callee.
      const bool written =
          std::ranges::find(launch.buffers, instruction.immediate, &SlotUse::argument)->written;
      if (!launch.callees.empty()) by_argument[number]->other_loads = true;
      if (written) by_argument[number]->other_stores = true;
    }
    Usage* usage = is_memory(instruction.op) ? by_argument[launch.kernel.accesses[number].buffer] : nullptr;
    if (usage == nullptr) continue;
    const Position& position = footprint.positions[number];
    if (instruction.op == Op::load) {
      if (position.empty()) usage->other_loads = true;
      if (!position.empty()) usage->loads.insert(position);
    } else if (position.empty() || !usage->stores.try_emplace(position, Usage::Site{step, number}).second) {
      usage->other_stores = true;
    }
  }
}

bool is_covered(const Usage& usage, const Schedule& body, std::int64_t bytes, const Shape& shared) {
  if (usage.other_stores) return false;
  for (const auto& [position, site] : usage.stores) {
    std::int64_t written =
        byte_size(std::get<Launch>(body.steps[site.step]).kernel.accesses[site.access].storage);
    for (std::size_t loop = 0; loop < shared.size(); ++loop)
      written *= position[loop + 1] != 0 ? shared[loop] : 1;
    bytes -= written;
  }
  return bytes == 0;
}

}  // namespace

bool Usage::follows(const Usage& source) const {
  const auto is_stored = [&](const Position& position) { return source.stores.contains(position); };
  return source.covered && !other_loads && std::ranges::all_of(loads, is_stored);
}

BodyUsage::BodyUsage(const Schedule& body, const Shape& shared)
    : schedule(body), footprints(body.steps.size()), slots(body.slots.size()) {
  for (std::size_t step = 0; step < body.steps.size(); ++step) {
    const auto* launch = std::get_if<Launch>(&body.steps[step]);
    for (const SlotUse& use : slots_of(body.steps[step])) {
      Usage& usage = slots[use.slot];
      if (use.written) {
        ++usage.writers;
        usage.first_write = std::min(usage.first_write, step);
      } else {
        usage.reads_end = step + 1;
      }
      if (launch == nullptr) (use.written ? usage.other_stores : usage.other_loads) = true;
    }
    if (launch == nullptr) continue;
    footprints[step] = footprint_of(*launch, shared.size());
    note_accesses(*launch, footprints[step], step, slots);
  }
  for (std::size_t slot = 0; slot < slots.size(); ++slot)
    slots[slot].covered = is_covered(slots[slot], body, body.slots[slot].bytes, shared);
}

}  // namespace jacana::passes
