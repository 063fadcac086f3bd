#include "runtime/variables/hold.hpp"

#include <pthread.h>

#include <algorithm>
#include <bit>

#include "jit/base/per_thread.hpp"
#include "runtime/variables/state.hpp"

namespace jacana::state {
namespace {

using Slots = std::span<const SlotPointer>;
using ThreadNumber = std::uint64_t;

struct Holder {
  ThreadNumber number = 0;  ///< Given when it first takes a slot.
  int depth = 0;
  std::vector<SlotPointer> taken;
  Slots wanted;
  Holder* next_waiting = nullptr;
};

/// Guards all below, and each slot's `holder`. Nobody computes or waits while holding it.
base::Mutex mutex;
ThreadNumber last_number = 0;
Holder* first_waiting = nullptr;
/// In a child of `fork`, the threads up to this number are gone, but for the one that forked.
ThreadNumber last_before_fork = 0;
ThreadNumber forking_thread = 0;

std::atomic<std::uint32_t> releases = 0;

[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] {
  last_before_fork = last_number;
  forking_thread = base::per_thread<Holder>().number;
  first_waiting = nullptr;
});

bool is_kept_from(const Holder& thread, const Slot& slot) {
  return slot.holder != 0 && slot.holder != thread.number &&
         (slot.holder > last_before_fork || slot.holder == forking_thread);
}

bool is_blocked(const Holder& thread, Slots wanted) {
  return std::ranges::any_of(wanted, [&](const SlotPointer& slot) { return is_kept_from(thread, *slot); });
}

/// Whether `thread` waits for `other`, directly or through other threads. Waiting threads never form a cycle,
/// so the recursion ends.
bool waits_for(const Holder& thread, const Holder& other) {
  const auto needs_slot_of = [&](const Holder& holder) {
    return &holder != &thread && std::ranges::count(thread.wanted, holder.number, &Slot::holder) > 0;
  };
  if (needs_slot_of(other)) return true;
  for (const Holder* waiting = first_waiting; waiting != nullptr; waiting = waiting->next_waiting) {
    if (needs_slot_of(*waiting) && waits_for(*waiting, other)) return true;
  }
  return false;
}

bool try_take(Holder& thread, Slots slots) {
  if (is_blocked(thread, slots)) return false;
  for (const SlotPointer& slot : slots) {
    if (std::exchange(slot->holder, thread.number) != thread.number) thread.taken.push_back(slot);
  }
  return true;
}

void wait_and_take(Holder& thread, Slots slots) {
  std::unique_lock lock(mutex);
  thread.wanted = slots;
  if (waits_for(thread, thread)) {
    throw ValueError(
        "two threads are changing the same Variables in different orders, so this one has changed nothing. "
        "List the Variables in one order, or call again.");
  }
  thread.next_waiting = std::exchange(first_waiting, &thread);
  while (!try_take(thread, slots)) {
    const std::uint32_t seen = releases;
    lock.unlock();
    releases.wait(seen);
    lock.lock();
  }
  Holder** link = &first_waiting;
  while (*link != &thread) link = &(*link)->next_waiting;
  *link = thread.next_waiting;
}

}  // namespace

Hold::Hold() noexcept { ++base::per_thread<Holder>().depth; }

Hold::~Hold() {
  auto& thread = base::per_thread<Holder>();
  if (--thread.depth > 0 || thread.taken.empty()) return;
  bool is_awaited = false;
  {
    const std::scoped_lock lock(mutex);
    for (const SlotPointer& slot : thread.taken) slot->holder = 0;
    is_awaited = first_waiting != nullptr;
    if (is_awaited) ++releases;
  }
  if (is_awaited) releases.notify_all();
  thread.taken.clear();
}

void Hold::take(Slots slots) {
  auto& thread = base::per_thread<Holder>();
  if (thread.depth == 0) return;
  // So that nothing can fail under the lock.
  thread.taken.reserve(std::bit_ceil(thread.taken.size() + slots.size()));
  {
    const std::scoped_lock lock(mutex);
    if (thread.number == 0) thread.number = ++last_number;
    if (try_take(thread, slots)) return;
  }
  const auto wait = [&] { wait_and_take(thread, slots); };
  if (const auto around = around_waits.load()) return around(wait);
  wait();
}

}  // namespace jacana::state
