#include "jit/base/workers.hpp"

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <memory>

#include "jit/base/mutex.hpp"

// Null unless the program has the thread sanitizer.
// NOLINTBEGIN(*-reserved-identifier, *-identifier-naming)
extern "C" [[gnu::weak]] void __tsan_acquire(void* address);
extern "C" [[gnu::weak]] void __tsan_release(void* address);
// NOLINTEND(*-reserved-identifier, *-identifier-naming)

namespace jacana::base {
namespace {

/// An order that oneTBB guarantees, told to the thread sanitizer, which cannot see into oneTBB's binary.
struct Ordering {
  void before() {
    if (__tsan_release != nullptr) __tsan_release(this);
  }
  void after() {
    if (__tsan_acquire != nullptr) __tsan_acquire(this);
  }
};

std::atomic<bool> workers_lost = false;

void note_use_of_workers() {
  [[maybe_unused]] static const bool noted = [] {
    if (pthread_atfork(nullptr, nullptr, [] { workers_lost = true; }) != 0) throw std::bad_alloc();
    return true;
  }();
}

tbb::task_arena& arena_of(int threads) {
  static Mutex mutex;
  // Never destroyed: at exit, oneTBB may be gone before this is.
  static auto& arenas = *new std::map<int, std::unique_ptr<tbb::task_arena>>;
  const std::scoped_lock lock(mutex);
  std::unique_ptr<tbb::task_arena>& known = arenas[threads];
  if (known) return *known;
  // Kept only once it has started: after a start that threw, the next use of an arena waits for ever.
  auto fresh = std::make_unique<tbb::task_arena>(threads);
  fresh->initialize();
  known = std::move(fresh);
  return *known;
}

}  // namespace

int available_threads() { return workers_lost ? 1 : tbb::this_task_arena::max_concurrency(); }

void share_out(std::int64_t units, int threads, const std::function<void(std::int64_t, std::int64_t)>& task) {
  using Range = tbb::blocked_range<std::int64_t>;
  note_use_of_workers();
  const auto grain = static_cast<std::size_t>(std::max<std::int64_t>(1, units / (std::int64_t{8} * threads)));
  // Two, so that the pieces are not ordered among themselves.
  Ordering start;
  Ordering end;
  const auto piece = [&](const Range& range) {
    start.after();
    task(range.begin(), range.end());
    end.before();
  };
  const auto loop = [&] {
    // By default the loop would belong to the host's task, and skip pieces in silence if that is cancelled.
    tbb::task_group_context own(tbb::task_group_context::isolated);
    tbb::parallel_for(Range(0, units, grain), piece, own);
  };
  // Isolated, or while it waits this thread could start a task of the host's, under our tapes and traces.
  const auto isolated = [&] { tbb::this_task_arena::isolate(loop); };
  start.before();
  if (threads == tbb::this_task_arena::max_concurrency()) {
    isolated();
  } else {
    arena_of(threads).execute(isolated);
  }
  end.after();
}

}  // namespace jacana::base
