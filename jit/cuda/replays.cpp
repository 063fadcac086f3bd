#include "jit/cuda/replays.hpp"

#include <algorithm>

#include "jit/base/counters.hpp"
#include "jit/source/mapping.hpp"

namespace jacana::cuda {

void Replays::launch(void* const* slots) const {
  if (!replay({slots, slot_count_})) launch_each(slots);
}

void Replays::launch_each(void* const* slots) const {
  for (const auto& step : steps_) step->launch(slots);
}

bool Replays::replay(std::span<void* const> slots) const {
  constexpr std::size_t most_entries = 16;
  const std::scoped_lock lock(mutex_);
  const auto known = std::ranges::find_if(
      entries_, [&](const Entry& entry) { return std::ranges::equal(entry.slots, slots); });
  if (known == entries_.end()) {
    if (entries_.size() == most_entries) entries_.erase(entries_.begin());
    entries_.push_back({{slots.begin(), slots.end()}});
    return false;
  }
  std::rotate(known, known + 1, entries_.end());
  std::shared_ptr<void>& graph = entries_.back().graph;
  if (graph) {
    base::counters.kernel_launches.fetch_add(std::ssize(steps_), std::memory_order_relaxed);
  } else {
    graph = gpu_.record([&] { launch_each(slots.data()); });
  }
  if (graph) gpu_.replay(graph);
  return graph != nullptr;
}

bool can_be_replayed(const passes::Schedule& schedule) {
  return schedule.steps.size() > 1 && std::ranges::all_of(schedule.steps, [](const passes::Step& step) {
           const auto* launch = std::get_if<passes::Launch>(&step);
           if (launch == nullptr) return std::holds_alternative<passes::ProductStep>(step);
           return !mapping_of(*launch).arguments_in_memory();
         });
}

}  // namespace jacana::cuda
