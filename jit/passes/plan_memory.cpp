#include <algorithm>
#include <map>

#include "jit/passes/schedule.hpp"

namespace jacana::passes {
namespace {

constexpr std::int64_t cache_line = 64;

std::vector<SlotId> slots_of(const Step& step) {
  std::vector<SlotId> slots;
  if (const auto* launch = std::get_if<Launch>(&step)) {
    for (const auto& buffer : launch->buffers) slots.push_back(buffer.second);
  } else if (const auto* product = std::get_if<ProductStep>(&step)) {
    slots = {product->a.slot, product->b.slot, product->result};
  } else {
    const auto& procedure = std::get<ProcedureStep>(step);
    slots = procedure.inputs;
    slots.insert(slots.end(), procedure.results.begin(), procedure.results.end());
  }
  return slots;
}

/// First fit, in a block that grows.
class Arena {
 public:
  std::int64_t size() const { return size_; }

  std::int64_t take(std::int64_t bytes) {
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

}  // namespace

void plan_memory(Schedule& schedule) {
  const std::size_t end = schedule.steps.size();
  std::vector<bool> external(schedule.slots.size());
  std::fill_n(external.begin(), schedule.parameter_count, true);
  for (const SlotId output : schedule.outputs) external[output] = true;

  std::vector<std::size_t> last_use(schedule.slots.size());
  for (std::size_t step = 0; step < end; ++step) {
    for (const SlotId slot : slots_of(schedule.steps[step])) last_use[slot] = step;
  }
  for (const auto& verdict : schedule.verdicts) last_use[verdict.first] = end;

  Arena arena;
  const auto padded = [&](SlotId slot) {
    return std::max(cache_line, (schedule.slots[slot].bytes + cache_line - 1) / cache_line * cache_line);
  };
  for (std::size_t step = 0; step < end; ++step) {
    std::vector<SlotId> ending;
    for (const SlotId slot : slots_of(schedule.steps[step])) {
      if (external[slot]) continue;
      if (schedule.slots[slot].arena_offset < 0) schedule.slots[slot].arena_offset = arena.take(padded(slot));
      if (last_use[slot] != step) continue;
      ending.push_back(slot);
      last_use[slot] = end;
    }
    for (const SlotId slot : ending) arena.give_back(schedule.slots[slot].arena_offset, padded(slot));
  }
  schedule.arena_bytes = arena.size();
}

}  // namespace jacana::passes
