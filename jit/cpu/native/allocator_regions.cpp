#include <bit>

#include "jit/cpu/native/allocator.hpp"

// What the allocator does where control flow splits and joins.
namespace jacana::native {
namespace {

/// Left for values that are loaded for a single step.
constexpr int spare_registers = 1;
/// However many variables a loop has, these remain for its work.
constexpr int working_registers = 4;
constexpr std::int64_t variable_bonus = 16;

}  // namespace

Allocator::Demand Allocator::measure_loop() {
  weights_.resize(places_.size());
  Demand demand;
  std::array<int, 3> live{};
  int rare_depth = 0;
  int loop_depth = 0;
  const auto is_outer = [&](std::uint32_t id) { return program_.virtuals[id].definition < position_; };
  for (std::int32_t position = position_ + 1; position < program_.steps[position_].immediate; ++position) {
    const Step& step = program_.steps[position];
    const Liveness::AfterStep& after = liveness_.after[position];
    if (!after.needed) continue;
    const bool is_loop_edge = step.kind == Kind::loop_begin || step.kind == Kind::loop_end;
    if (is_loop_edge) loop_depth += step.kind == Kind::loop_begin ? 1 : -1;
    if (step.kind == Kind::rare_begin && step.traits != in_line) ++rare_depth;
    if (step.kind == Kind::rare_end && step.traits != in_line) --rare_depth;
    for (const Reg input : step.inputs()) {
      if (input.id <= pool_pointer.id || rare_depth > 0 || !is_outer(input.id)) continue;
      if (weights_[input.id] == 0) demand.outer.push_back(input.id);
      const std::int64_t weight = program_.virtuals[input.id].is_variable ? variable_bonus : 1;
      weights_[input.id] += weight << std::min(3 * loop_depth, 24);
    }
    if (step.result && program_.virtuals[step.result.id].definition == position) {
      ++live[static_cast<int>(bank(step.result.id))];
    }
    for (std::uint32_t id = after.first_expiring; id != 0; id = liveness_.ranges[id].next_expiring) {
      if (!is_outer(id)) --live[static_cast<int>(bank(id))];
    }
    for (int i = 0; i < 3 && rare_depth == 0; ++i) demand.local[i] = std::max(demand.local[i], live[i]);
  }
  std::ranges::sort(demand.outer, {}, [&](std::uint32_t id) { return std::pair(-weights_[id], id); });
  for (const std::uint32_t id : demand.outer) weights_[id] = 0;
  return demand;
}

void Allocator::prepare_loop() {
  const Demand demand = measure_loop();
  std::array<int, 3> room{};
  std::array<int, 3> variable_room{};
  for (int i = 0; i < 3; ++i) {
    room[i] = std::popcount(file_.allocatable[i]) - demand.local[i] - spare_registers;
    variable_room[i] = std::popcount(file_.allocatable[i]) - working_registers;
  }
  // Within a pass a variable's register holds local values, so it takes nothing from `room`.
  std::vector<std::uint32_t> chosen;
  for (const std::uint32_t id : demand.outer) {
    const int i = static_cast<int>(bank(id));
    if (variable_room[i] <= -working_registers + spare_registers + 1) continue;
    if (program_.virtuals[id].is_variable ? variable_room[i] <= 0 : room[i]-- <= 0) continue;
    --variable_room[i];
    chosen.push_back(id);
    if (places_[id].physical != nowhere) pinned_ |= std::uint64_t{1} << places_[id].physical;
  }
  for (std::uint64_t rest = occupied_ & ~pinned_; rest != 0; rest &= rest - 1) {
    const int physical = std::countr_zero(rest);
    if (room[static_cast<int>(bank(holders_[physical]))]-- <= 0) evict(physical);
  }
  for (const std::uint32_t id : chosen) use({id, program_.virtuals[id].bytes});
  pinned_ = 0;
}

void Allocator::enter_region() {
  const Step& step = program_.steps[position_];
  const bool is_hot_loop = step.kind == Kind::loop_begin && (step.traits & brief_loop) == 0;
  if (is_hot_loop) prepare_loop();
  Region region{.holders = holders_, .loop_end = step.kind == Kind::loop_begin ? step.immediate : -1};
  for (std::uint64_t rest = occupied_; rest != 0; rest &= rest - 1) {
    const int physical = std::countr_zero(rest);
    Place& place = places_[holders_[physical]];
    if (program_.virtuals[holders_[physical]].is_variable) {
      place.saved = false;
      place.previous = place.physical;
    }
    if (place.saved) region.saved |= std::uint64_t{1} << physical;
  }
  regions_.push_back(region);
}

void Allocator::restore(const Region& region) {
  std::uint64_t misplaced = 0;
  for (int physical = 0; physical < register_count; ++physical) {
    const std::uint32_t id = region.holders[physical];
    if (id == 0 || liveness_.ranges[id].last < position_) continue;
    if (places_[id].physical != nowhere) pinned_ |= std::uint64_t{1} << places_[id].physical;
    if (places_[id].physical != physical) misplaced |= std::uint64_t{1} << physical;
  }
  for (std::uint64_t rest = occupied_ & ~pinned_; rest != 0; rest &= rest - 1) evict(std::countr_zero(rest));
  pinned_ = 0;
  const auto move = [&](int physical, std::uint32_t id) {
    fetch(physical, id);
    release(id);
    hold(physical, id);
  };
  while (misplaced != 0) {
    if (const std::uint64_t ready = misplaced & ~occupied_; ready != 0) {
      const int physical = std::countr_zero(ready);
      move(physical, region.holders[physical]);
      misplaced &= ~(std::uint64_t{1} << physical);
      continue;
    }
    // The moves form a cycle, so one value steps aside.
    const int blocked = std::countr_zero(misplaced);
    const Bank its_bank = bank(holders_[blocked]);
    if ((allocatable(its_bank) & ~occupied_) != 0) {
      move(take_register(its_bank), holders_[blocked]);
    } else {
      evict(blocked);
    }
  }
}

void Allocator::leave_region() {
  const Region& region = regions_.back();
  restore(region);
  // The region may have been skipped, and its spills with it.
  for (std::uint64_t rest = occupied_; rest != 0; rest &= rest - 1) {
    const int physical = std::countr_zero(rest);
    places_[holders_[physical]].saved = ((region.saved >> physical) & 1) != 0;
  }
  regions_.pop_back();
}

}  // namespace jacana::native
