#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <span>

namespace jacana::state {

class Slot;

/// Makes a change atomic between threads. While one lives, each slot that this thread reads or changes is
/// taken: other threads may still read it, but wait to take it. The outermost hold gives them all back.
class Hold {
 public:
  Hold() noexcept;
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;
  ~Hold();

  /// Waits until all are free, and takes them together. It does nothing outside a hold. Throws `ValueError`
  /// rather than wait for a thread that is waiting for this one.
  static void take(std::span<const std::shared_ptr<Slot>> slots);
};

/// See `frontend::set_around_waits`.
inline std::atomic<void (*)(const std::function<void()>& wait)> around_waits = nullptr;

}  // namespace jacana::state
