#include "jit/base/interrupt.hpp"

#include <atomic>
#include <cstdint>
#include <ctime>

#include "jacana/interrupt.hpp"

namespace jacana {
namespace {

std::atomic<bool> requested = false;
static_assert(decltype(requested)::is_always_lock_free, "signal handlers may use no other atomics");

std::atomic<bool (*)()> host_check = nullptr;

/// The host's check may be slow, as when it waits for a lock.
bool is_check_due() {
  constexpr std::int64_t pause_milliseconds = 50;
  thread_local std::int64_t due = 0;
  timespec clock{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &clock);
  const std::int64_t now = (clock.tv_sec * 1000) + (clock.tv_nsec / 1'000'000);
  if (now < due) return false;
  due = now + pause_milliseconds;
  return true;
}

}  // namespace

bool request_interrupt() noexcept { return !requested.exchange(true); }

bool withdraw_interrupt() noexcept {
  return requested.load(std::memory_order_relaxed) && requested.exchange(false);
}

void set_interrupt_check(bool (*check)()) noexcept { host_check = check; }

bool base::take_interrupt() {
  const auto check = host_check.load(std::memory_order_acquire);
  return withdraw_interrupt() || (check != nullptr && is_check_due() && check());
}

const std::atomic<bool>*& base::shared_stop() {
  thread_local const std::atomic<bool>* flag = nullptr;
  return flag;
}

void base::poll_interrupt() {
  if (const auto* stop = shared_stop(); (stop != nullptr && *stop) || take_interrupt()) throw Interrupted();
}

}  // namespace jacana
