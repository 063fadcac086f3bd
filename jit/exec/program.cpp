#include "jit/exec/program.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <limits>
#include <utility>

#include "jacana/error.hpp"
#include "jit/exec/actions.hpp"
#include "jit/exec/counters.hpp"
#include "jit/exec/memory.hpp"
#include "jit/exec/parallel.hpp"
#include "jit/exec/settings.hpp"

namespace jacana::exec {

Target Target::current() { return {exec::isa(), fusion_enabled(), exec::tile_bytes()}; }

void Target::encode(ir::Key& key) const {
  key.insert(key.end(), {static_cast<int>(isa), fusion ? 1 : 0, tile_bytes});
}

Program::Program(const ir::Graph& graph, Target target)
    : target_(target),
      schedule_(passes::make_schedule(graph, {.inlining = target.fusion}, target.tile_bytes)) {
  for (const passes::Step& step : std::exchange(schedule_.steps, {})) {
    actions_.push_back(std::visit([&](const auto& kind) { return make_action(kind, target); }, step));
  }
}

std::vector<ir::Buffer> Program::run(std::span<const ir::Buffer> inputs) const {
  Frame frame(*this);
  for (std::size_t i = 0; i < inputs.size(); ++i) frame.slots_[i] = const_cast<void*>(inputs[i].get());
  std::vector<ir::Buffer> outputs;
  outputs.reserve(schedule_.outputs.size());
  for (const passes::SlotId slot : schedule_.outputs) {
    if (slot < schedule_.parameter_count) {
      outputs.push_back(lasting(inputs[slot], schedule_.slots[slot].bytes));
    } else if (frame.slots_[slot] != nullptr) {
      outputs.push_back(outputs[std::ranges::find(schedule_.outputs, slot) - schedule_.outputs.begin()]);
    } else {
      std::shared_ptr<void> fresh = allocate(schedule_.slots[slot].bytes);
      frame.slots_[slot] = fresh.get();
      outputs.push_back(std::move(fresh));
    }
  }
  const IeeeMode mode;
  frame.execute();
  return outputs;
}

Program::Frame::Frame(const Program& program) : program_(program), slots_(program.schedule_.slots.size()) {
  const passes::Schedule& schedule = program.schedule_;
  if (schedule.arena_bytes == 0) return;
  const bool apart = guard_pages_enabled();
  if (!apart) intermediates_.push_back(allocate(schedule.arena_bytes));
  for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
    const auto [bytes, offset] = schedule.slots[slot];
    if (offset < 0) continue;
    if (apart) intermediates_.push_back(allocate(bytes));
    slots_[slot] = static_cast<std::byte*>(intermediates_.back().get()) + (apart ? 0 : offset);
  }
}

void Program::Frame::run(std::span<const void* const> inputs, std::span<void* const> outputs) {
  const passes::Schedule& schedule = program_.schedule_;
  for (std::size_t i = 0; i < outputs.size(); ++i) slots_[schedule.outputs[i]] = outputs[i];
  for (std::size_t i = 0; i < inputs.size(); ++i) slots_[i] = const_cast<void*>(inputs[i]);
  execute();
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const passes::SlotId slot = schedule.outputs[i];
    if (slots_[slot] != outputs[i]) std::memcpy(outputs[i], slots_[slot], schedule.slots[slot].bytes);
  }
}

void Program::Frame::execute() {
  for (const Action& action : program_.actions_) action(slots_.data());
  for (const auto& [slot, check] : program_.schedule_.verdicts) {
    const std::int64_t position = *static_cast<const std::int64_t*>(slots_[slot]);
    if (position == std::numeric_limits<std::int64_t>::min()) continue;
    throw IndexError(
        fmt::format("{0}: index {1} is out of range for an axis of extent {2}. Use {3} <= index < {2}.",
                    check.operation, position, check.extent, check.least));
  }
}

std::shared_ptr<const Program> compile(const ir::Graph& graph, Target target) {
  const auto start = std::chrono::steady_clock::now();
  // Constants are folded in the mode that the kernels will run in.
  const IeeeMode mode;
  auto program = std::make_shared<const Program>(graph, target);
  counters.compile_nanoseconds += std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
  return program;
}

}  // namespace jacana::exec
