#pragma once

#include <atomic>
#include <mutex>

namespace jacana::base {

/// A mutex that `fork` waits for, so that the child finds it free and what it guards in order. Whoever holds
/// it must not wait for a thread that may be forking.
class Mutex {
 public:
  constexpr Mutex() = default;
  Mutex(const Mutex&) = delete;
  Mutex& operator=(const Mutex&) = delete;
  ~Mutex();

  void lock() {
    if (!listed_.load(std::memory_order_acquire)) enlist();
    mutex_.lock();
  }
  void unlock() { mutex_.unlock(); }

 private:
  friend struct ForkHandlers;
  void enlist();

  std::mutex mutex_;
  std::atomic<bool> listed_ = false;
  Mutex* previous_ = nullptr;
  Mutex* next_ = nullptr;
};

}  // namespace jacana::base
