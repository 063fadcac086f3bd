#include "jit/cpu/native/allocator.hpp"

#include <bit>

namespace jacana::native {

Allocator::Allocator(const Program& program, const Liveness& liveness, const RegisterFile& file)
    : program_(program), liveness_(liveness), file_(file), places_(program.virtuals.size()) {
  for (std::size_t id = 0; id < places_.size(); ++id) {
    places_[id].saved = program.virtuals[id].home != Home::none;
    places_[id].next_use = liveness.ranges[id].first_use;
  }
  places_[frame_pointer.id].physical = static_cast<std::int8_t>(file.frame_pointer);
  places_[pool_pointer.id].physical = static_cast<std::int8_t>(file.pool_pointer);
  if (liveness.ranges[range_begin.id].last != Liveness::dead) hold(file.range_begin, range_begin.id);
  if (liveness.ranges[range_end.id].last != Liveness::dead) hold(file.range_end, range_end.id);
}

void Allocator::begin_step(std::int32_t position) {
  position_ = position;
  const auto inputs = program_.steps[position].inputs();
  for (int i = 0; i < Step::input_count; ++i) {
    if (!inputs[i]) continue;
    Place& place = places_[inputs[i].id];
    place.next_use = liveness_.after[position].inputs[i];
    if (place.physical != nowhere) pinned_ |= register_bit(place.physical);
  }
}

void Allocator::end_step() {
  for (std::uint64_t rest = pinned_ & occupied_; rest != 0; rest &= rest - 1) {
    const std::uint32_t id = holders_[std::countr_zero(rest)];
    if (places_[id].next_use == Liveness::dead) release(id);
  }
  pinned_ = 0;
  for (std::uint32_t id = liveness_.after[position_].first_expiring; id != 0;
       id = liveness_.ranges[id].next_expiring) {
    release(id);
    if (places_[id].slot >= 0) free_slots_[bank(id) == Bank::vector ? 1 : 0].push_back(places_[id].slot);
  }
}

void Allocator::hold(int physical, std::uint32_t id) {
  holders_[physical] = id;
  places_[id].physical = static_cast<std::int8_t>(physical);
  occupied_ |= register_bit(physical);
}

void Allocator::release(std::uint32_t id) {
  Place& place = places_[id];
  if (place.physical == nowhere || id <= pool_pointer.id) return;
  holders_[place.physical] = 0;
  occupied_ &= ~register_bit(place.physical);
  place.physical = nowhere;
}

void Allocator::evict(int physical) {
  const std::uint32_t id = holders_[physical];
  const Virtual& description = program_.virtuals[id];
  Place& place = places_[id];
  if (!place.saved) {
    if (place.slot < 0) {
      const bool is_vector = description.bank == Bank::vector;
      std::vector<std::int32_t>& slots = free_slots_[is_vector ? 1 : 0];
      if (slots.empty()) {
        const int size = is_vector ? program_.layout.bytes(true) : 8;
        for (int offset = 64 - size; offset >= 0; offset -= size) slots.push_back(frame_bytes_ + offset);
        frame_bytes_ += 64;
      }
      place.slot = slots.back();
      slots.pop_back();
    }
    spill(id);
    place.saved = true;
  }
  release(id);
}

void Allocator::prepare_call() {
  for (std::uint64_t rest = occupied_ & ~file_.preserved; rest != 0; rest &= rest - 1)
    evict(std::countr_zero(rest));
}

int Allocator::furthest_needed(std::uint64_t candidates) const {
  const Region& region = regions_.back();
  int victim = nowhere;
  std::int64_t furthest = std::numeric_limits<std::int64_t>::min();
  for (; candidates != 0; candidates &= candidates - 1) {
    const int physical = std::countr_zero(candidates);
    const Place& place = places_[holders_[physical]];
    std::int64_t next_use = place.next_use;
    if (next_use > region.loop_end && region.loop_end >= 0 &&
        region.holders[physical] == holders_[physical]) {
      next_use = region.loop_end;
    }
    // A value that memory holds already costs no store.
    const std::int64_t distance = (next_use - position_) * (place.saved ? 2 : 1);
    victim = distance > furthest ? physical : victim;
    furthest = std::max(furthest, distance);
  }
  return victim;
}

int Allocator::take_register(Bank bank, int wish) {
  const std::uint64_t candidates = allocatable(bank) & ~pinned_;
  const std::uint64_t vacant = candidates & ~occupied_;
  int physical = wish;
  if (vacant == 0) {
    physical = furthest_needed(candidates);
    evict(physical);
  } else if (wish == nowhere || (vacant & register_bit(wish)) == 0) {
    physical = std::countr_zero((vacant & ~file_.callee_saved) != 0 ? vacant & ~file_.callee_saved : vacant);
  }
  used_ |= register_bit(physical);
  return physical;
}

int Allocator::use(Reg reg) {
  if (!in_register(reg)) {
    const int physical = take_register(bank(reg.id));
    fetch(physical, reg.id);
    hold(physical, reg.id);
    pinned_ |= register_bit(physical);
  }
  return places_[reg.id].physical;
}

int Allocator::temporary_copy(Reg reg) {
  const int physical = take_register(bank(reg.id));
  fetch(physical, reg.id);
  pinned_ |= register_bit(physical);
  return physical;
}

int Allocator::bind_result(Reg result, int physical) {
  hold(physical, result.id);
  pinned_ |= register_bit(physical);
  places_[result.id].saved = false;
  places_[result.id].next_use = liveness_.after[position_].result;
  return physical;
}

void Allocator::define_in(Reg result, int temporary) { bind_result(result, temporary); }

int Allocator::define(Reg result) {
  int wish = nowhere;
  for (std::uint64_t rest = pinned_ & occupied_ & allocatable(bank(result.id)); rest != 0; rest &= rest - 1) {
    const int physical = std::countr_zero(rest);
    if (places_[holders_[physical]].next_use != Liveness::dead) continue;
    release(holders_[physical]);
    pinned_ &= ~register_bit(physical);
    if (wish == nowhere || regions_.back().holders[physical] != 0) wish = physical;
  }
  // A value that goes into a variable is best made in that variable's register.
  const int home = places_[program_.virtuals[result.id].feeds].previous;
  if (home != nowhere && (occupied_ & register_bit(home)) == 0) wish = home;
  return bind_result(result, take_register(bank(result.id), wish));
}

int Allocator::define_from(Reg result, Reg source) {
  release(result.id);
  int physical = places_[source.id].physical;
  if (frees(source)) {
    release(source.id);
  } else {
    const std::uint32_t fed = program_.virtuals[result.id].feeds;
    physical = take_register(bank(result.id), places_[fed != 0 ? fed : result.id].previous);
    fetch(physical, source.id);
  }
  return bind_result(result, physical);
}

}  // namespace jacana::native
