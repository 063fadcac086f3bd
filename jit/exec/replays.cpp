#include "jit/exec/replays.hpp"

#include <algorithm>

#include "jit/cuda/gpu.hpp"
#include "jit/cuda/mapping.hpp"
#include "jit/exec/counters.hpp"

namespace jacana::exec {

bool Replays::launch(const std::vector<Action>& actions, std::span<void* const> slots) {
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
  const cuda::Gpu& gpu = cuda::Gpu::get(device_);
  if (graph) {
    counters.kernel_launches.fetch_add(std::ssize(actions), std::memory_order_relaxed);
  } else {
    graph = gpu.record([&] {
      for (const Action& action : actions) action(slots.data());
    });
  }
  if (graph) gpu.replay(graph);
  return graph != nullptr;
}

bool can_be_replayed(const std::vector<passes::Step>& steps) {
  return steps.size() > 1 && std::ranges::all_of(steps, [](const passes::Step& step) {
           const auto* launch = std::get_if<passes::Launch>(&step);
           if (launch == nullptr) return std::holds_alternative<passes::ProductStep>(step);
           return !cuda::mapping_of(*launch).arguments_in_memory();
         });
}

}  // namespace jacana::exec
