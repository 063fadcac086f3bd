#pragma once

#include <atomic>
#include <memory>

namespace jacana::base {

/// What `slot` points to, made now if it is null. Threads that race each make one, and all but one are
/// dropped. `std::call_once` would do, but glibc aborts if an exception passes through it while memory is
/// short.
template <class T, class Make>
const T& made_on_first_use(std::atomic<const T*>& slot, Make make) {
  const T* known = slot.load(std::memory_order_acquire);
  if (known != nullptr) return *known;
  std::unique_ptr<const T> fresh = make();
  return slot.compare_exchange_strong(known, fresh.get()) ? *fresh.release() : *known;
}

}  // namespace jacana::base
