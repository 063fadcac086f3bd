#include "jit/exec/parallel.hpp"

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <cmath>
#include <map>
#include <thread>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "jacana/interrupt.hpp"
#include "jit/exec/interrupt.hpp"
#include "jit/exec/mutex.hpp"
#include "jit/exec/reserve.hpp"
#include "jit/exec/settings.hpp"

namespace jacana::exec {
namespace {

/// oneTBB's workers do not survive fork, so a child of a process that used them runs on one thread.
std::atomic<bool> workers_lost = false;

void note_use_of_workers() {
  static std::once_flag once;
  std::call_once(once, [] { pthread_atfork(nullptr, nullptr, [] { workers_lost = true; }); });
}

/// The least of our setting and of the arena that the host has called us in.
int usable_threads() {
  if (workers_lost || Reserve::current() != nullptr) return 1;
  return std::min(thread_count(), tbb::this_task_arena::max_concurrency());
}

tbb::task_arena& arena_of(int threads) {
  static Mutex mutex;
  // Never destroyed: at exit, oneTBB may be gone before this is.
  static auto& arenas = *new std::map<int, tbb::task_arena>;
  const std::scoped_lock lock(mutex);
  return arenas.try_emplace(threads, threads).first->second;
}

}  // namespace

#ifdef __x86_64__
namespace {
constexpr unsigned ieee_control = 0x1f80;
constexpr unsigned control_bits = 0xffc0;
}  // namespace

// Writing the register is slow, and it is almost always right already.
IeeeMode::IeeeMode() : saved_(_mm_getcsr()) {
  if ((saved_ & control_bits) != ieee_control) _mm_setcsr(ieee_control);
}

IeeeMode::~IeeeMode() {
  if ((saved_ & control_bits) != ieee_control) _mm_setcsr(saved_);
}
#else
IeeeMode::IeeeMode() : saved_(std::fegetround()) { std::fesetround(FE_TONEAREST); }
IeeeMode::~IeeeMode() { std::fesetround(static_cast<int>(saved_)); }
#endif

bool worth_threads(double cycles) { return cycles >= least_parallel_cycles && usable_threads() > 1; }

void parallel_for(std::int64_t count, std::int64_t alignment,
                  const std::function<void(std::int64_t, std::int64_t)>& task) {
  const auto run = [&](const tbb::blocked_range<std::int64_t>& range) {
    const IeeeMode mode;
    task(range.begin() * alignment, std::min(count, range.end() * alignment));
  };
  const std::int64_t units = (count + alignment - 1) / alignment;
  const int threads = usable_threads();
  if (units <= 1 || threads == 1) {
    run({0, units});
    return;
  }
  const auto grain = static_cast<std::size_t>(std::max<std::int64_t>(1, units / (std::int64_t{8} * threads)));
  // Isolated, or while it waits this thread could start a task of the host's, under our tapes and traces.
  const auto share_out = [&] {
    tbb::this_task_arena::isolate(
        [&] { tbb::parallel_for(tbb::blocked_range<std::int64_t>(0, units, grain), run); });
  };
  note_use_of_workers();
  if (threads == tbb::this_task_arena::max_concurrency()) return share_out();
  arena_of(threads).execute(share_out);
}

void run_interruptibly(std::int64_t count, std::int64_t alignment, double cycles,
                       const std::function<void(std::int64_t, std::int64_t)>& task) {
  constexpr double piece_cycles = 1e7;
  poll_interrupt();
  if (cycles < 16 * piece_cycles)
    return worth_threads(cycles) ? parallel_for(count, alignment, task) : task(0, count);

  const std::int64_t units = (count + alignment - 1) / alignment;
  const double share = std::min(piece_cycles / cycles, 1.0 / (8 * thread_count()));
  const std::int64_t piece =
      alignment * std::max<std::int64_t>(1, std::llround(static_cast<double>(units) * share));
  // Pieces are handed out one by one, so the caller, who alone may ask the host, stays at work until the end.
  std::atomic<std::int64_t> next = 0;
  std::atomic<bool> stopped = false;
  const std::thread::id caller = std::this_thread::get_id();
  const auto take_pieces = [&](std::int64_t /*first*/, std::int64_t /*last*/) {
    for (std::int64_t begin = next.fetch_add(piece); begin < count && !stopped;
         begin = next.fetch_add(piece)) {
      task(begin, std::min(count, begin + piece));
      if (std::this_thread::get_id() == caller && take_interrupt()) stopped = true;
    }
  };
  // By reference, since a copy would be allocated.
  parallel_for(std::min<std::int64_t>(units, thread_count()), 1, std::cref(take_pieces));
  if (stopped) throw Interrupted();
}

}  // namespace jacana::exec
