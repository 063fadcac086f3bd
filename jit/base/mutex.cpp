#include "jit/base/mutex.hpp"

#include <pthread.h>
#include <sched.h>

namespace jacana::base {
namespace {

std::mutex list_mutex;
/// The list has each live mutex that has ever been locked.
Mutex* first_listed = nullptr;

}  // namespace

struct ForkHandlers {
  ForkHandlers() {
    const auto unlock_all = [] { unlock_before(nullptr); };
    pthread_atfork(lock_all, unlock_all, unlock_all);
  }

  /// Other threads nest them in any order, so it lets go of all whenever one is taken.
  static void lock_all() {
    while (true) {
      list_mutex.lock();
      Mutex* at = first_listed;
      while (at != nullptr && at->mutex_.try_lock()) at = at->next_;
      if (at == nullptr) return;
      unlock_before(at);
      sched_yield();
    }
  }

  static void unlock_before(const Mutex* end) {
    for (Mutex* at = first_listed; at != end; at = at->next_) at->unlock();
    list_mutex.unlock();
  }
};

const ForkHandlers fork_handlers;

void Mutex::enlist() {
  const std::scoped_lock lock(list_mutex);
  if (listed_) return;
  previous_ = nullptr;
  next_ = first_listed;
  if (next_ != nullptr) next_->previous_ = this;
  first_listed = this;
  listed_.store(true, std::memory_order_release);
}

Mutex::~Mutex() {
  if (!listed_) return;
  const std::scoped_lock lock(list_mutex);
  (previous_ != nullptr ? previous_->next_ : first_listed) = next_;
  if (next_ != nullptr) next_->previous_ = previous_;
}

}  // namespace jacana::base
