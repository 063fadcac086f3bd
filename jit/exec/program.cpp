#include "jit/exec/program.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "jit/exec/actions.hpp"
#include "jit/exec/counters.hpp"
#include "jit/exec/gpu_actions.hpp"
#include "jit/exec/ieee_mode.hpp"
#include "jit/exec/interrupt.hpp"
#include "jit/exec/memory.hpp"
#include "jit/exec/replays.hpp"
#include "jit/exec/reserve.hpp"
#include "jit/exec/settings.hpp"
#include "jit/exec/verdicts.hpp"

namespace jacana::exec {

Target Target::current(ir::Device device) {
  return {exec::isa(), fusion_enabled(), exec::tile_bytes(), location_of(device)};
}

passes::Schedule Target::schedule(const ir::Graph& graph, bool explains) const {
  return passes::make_schedule(graph, {.inlining = fusion, .gpu = is_gpu(device), .explains = explains},
                               tile_bytes);
}

void Target::encode(ir::Key& key) const {
  key.insert(key.end(),
             {static_cast<int>(isa) | (static_cast<int>(device) << 8), fusion ? 1 : 0, tile_bytes});
}

Program::Program(const ir::Graph& graph, Target target) : target_(target), schedule_(target.schedule(graph)) {
  const std::vector<passes::Step> steps = std::exchange(schedule_.steps, {});
  if (!is_gpu(target.device)) {
    for (const passes::Step& step : steps) {
      poll_interrupt();
      actions_.push_back(std::visit([&](const auto& kind) { return make_action(kind, target); }, step));
    }
    check_before_effects(schedule_.verdicts, steps, actions_, target.device);
    return;
  }
  actions_ = make_gpu_actions(steps, target);
  check_before_effects(schedule_.verdicts, steps, actions_, target.device);
  if (can_be_replayed(steps)) replays_ = std::make_shared<Replays>(target.device);
  input_devices_.resize(graph.parameter_count);
  for (const ir::Node& node : graph.nodes) {
    if (const auto* parameter = node.as<ir::Parameter>())
      input_devices_[parameter->position] = node.type.device;
  }
  for (const ir::NodeId output : graph.outputs) output_devices_.push_back(graph[output].type.device);
}

std::vector<ir::Buffer> Program::run(std::span<const ir::Buffer> inputs) const {
  if (!is_gpu(target_.device)) return run_in_place(inputs);
  std::vector<ir::Buffer> outputs =
      run_in_place(gathered_on(target_.device, inputs, input_devices_, schedule_));
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::int64_t bytes = schedule_.slots[schedule_.outputs[i]].bytes;
    outputs[i] = moved(std::move(outputs[i]), bytes, target_.device, output_devices_[i]);
  }
  return outputs;
}

std::vector<ir::Buffer> Program::run_in_place(std::span<const ir::Buffer> inputs) const {
  Frame frame(*this);
  for (std::size_t i = 0; i < inputs.size(); ++i) frame.slots_[i] = const_cast<void*>(inputs[i].get());
  std::vector<ir::Buffer> outputs;
  outputs.reserve(schedule_.outputs.size());
  for (const passes::SlotId slot : schedule_.outputs) {
    if (slot < schedule_.parameter_count) {
      outputs.push_back(lasting(inputs[slot], schedule_.slots[slot].bytes, target_.device));
    } else if (frame.slots_[slot] != nullptr) {
      outputs.push_back(outputs[std::ranges::find(schedule_.outputs, slot) - schedule_.outputs.begin()]);
    } else {
      std::shared_ptr<void> fresh = allocate(schedule_.slots[slot].bytes, target_.device);
      frame.slots_[slot] = fresh.get();
      outputs.push_back(std::move(fresh));
    }
  }
  const IeeeMode mode;
  frame.execute(replays_.get());
  return outputs;
}

Program::Frame::Frame(const Program& program)
    : program_(program),
      slots_(program.schedule_.slots.size(), nullptr, temporary_memory()),
      intermediates_(slots_.get_allocator()) {
  const passes::Schedule& schedule = program.schedule_;
  if (schedule.arena_bytes == 0) return;
  const bool apart = guard_pages_enabled();
  if (!apart) intermediates_.push_back(allocate_temporary(schedule.arena_bytes, program.target_.device));
  for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
    const auto [bytes, offset] = schedule.slots[slot];
    if (offset < 0) continue;
    if (apart) intermediates_.push_back(allocate_temporary(bytes, program.target_.device));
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
    if (slots_[slot] != outputs[i])
      copy(outputs[i], slots_[slot], schedule.slots[slot].bytes, program_.target_.device);
  }
}

void Program::Frame::execute(Replays* replays) {
  if (replays == nullptr || !replays->launch(program_.actions_, slots_)) {
    for (const Action& action : program_.actions_) action(slots_.data());
  }
  check_verdicts(program_.schedule_.verdicts, slots_.data(), program_.target_.device);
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
