#include <algorithm>
#include <map>

#include "jit/schedule/schedule.hpp"

namespace jacana::passes {
namespace {

constexpr std::int64_t cache_line = 64;
/// No machine grants this much, so an arena that would pass it stops here, short of overflow.
constexpr std::int64_t largest_arena = std::int64_t{1} << 62;

/// First fit, in a block that grows.
class Arena {
 public:
  std::int64_t size() const { return size_; }

  std::int64_t take(std::int64_t bytes) {
    if (size_ >= largest_arena) return 0;
    const auto fits = [&](const auto& gap) { return gap.second >= bytes || gap.first + gap.second == size_; };
    const auto gap = std::ranges::find_if(gaps_, fits);
    std::int64_t offset = size_;
    if (gap != gaps_.end()) {
      offset = gap->first;
      if (gap->second > bytes) gaps_.emplace(offset + bytes, gap->second - bytes);
      gaps_.erase(gap);
    }
    size_ = std::max(size_, offset + bytes);
    return offset;
  }

  void give_back(std::int64_t offset, std::int64_t bytes) {
    if (size_ >= largest_arena) return;
    if (const auto after = gaps_.find(offset + bytes); after != gaps_.end()) {
      bytes += after->second;
      gaps_.erase(after);
    }
    const auto next = gaps_.lower_bound(offset);
    if (next != gaps_.begin() && std::prev(next)->first + std::prev(next)->second == offset) {
      std::prev(next)->second += bytes;
    } else {
      gaps_.emplace(offset, bytes);
    }
  }

 private:
  std::map<std::int64_t, std::int64_t> gaps_;
  std::int64_t size_ = 0;
};

/// Something to place, which is live from its first step to its last.
struct LiveRange {
  std::int64_t bytes = 0;
  std::int64_t* offset = nullptr;
  std::size_t first = 0;
  std::size_t last = 0;
};

/// Returns the size of the arena.
std::int64_t place(const std::map<SlotId, LiveRange>& ranges, std::size_t steps) {
  std::vector<std::vector<const LiveRange*>> arriving(steps + 1);
  std::vector<std::vector<const LiveRange*>> leaving(steps + 1);
  for (const auto& entry : ranges) {
    arriving[entry.second.first].push_back(&entry.second);
    leaving[entry.second.last].push_back(&entry.second);
  }
  const auto padded = [](const LiveRange* range) {
    return std::max(cache_line, (range->bytes + cache_line - 1) / cache_line * cache_line);
  };
  Arena arena;
  for (std::size_t step = 0; step < steps; ++step) {
    for (const LiveRange* range : arriving[step]) *range->offset = arena.take(padded(range));
    for (const LiveRange* range : leaving[step]) arena.give_back(*range->offset, padded(range));
  }
  return arena.size();
}

}  // namespace

std::int64_t plan_memory(std::span<const Step* const> steps, std::map<SlotId, Slot>& slots) {
  std::map<SlotId, LiveRange> ranges;
  for (std::size_t step = 0; step < steps.size(); ++step) {
    for (const SlotUse& use : slots_of(*steps[step])) {
      const auto entry = slots.find(use.slot);
      if (entry == slots.end()) continue;
      // The extra lines keep tiles of one size from starting in the same cache sets.
      const LiveRange first{entry->second.bytes + (5 * cache_line), &entry->second.arena_offset, step};
      ranges.try_emplace(use.slot, first).first->second.last = step;
    }
  }
  return place(ranges, steps.size());
}

void plan_memory(Schedule& schedule) {
  std::map<SlotId, LiveRange> ranges;
  for (std::size_t step = 0; step < schedule.steps.size(); ++step) {
    for (const SlotUse& use : slots_of(schedule.steps[step])) {
      if (use.slot < schedule.parameter_count) continue;
      Slot& slot = schedule.slots[use.slot];
      ranges.try_emplace(use.slot, LiveRange{slot.bytes, &slot.arena_offset, step}).first->second.last = step;
    }
  }
  for (const auto& check : schedule.index_checks) ranges.at(check.first).last = schedule.steps.size();
  for (const SlotId output : schedule.outputs) ranges.erase(output);
  schedule.arena_bytes = place(ranges, schedule.steps.size());
}

}  // namespace jacana::passes
