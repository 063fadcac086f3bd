#include "jit/base/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <exception>
#include <thread>
#include <utility>

#include "jacana/interrupt.hpp"
#include "jit/base/ieee_mode.hpp"
#include "jit/base/interrupt.hpp"
#include "jit/base/scratch_pool.hpp"
#include "jit/base/settings.hpp"
#include "jit/base/workers.hpp"

namespace jacana::base {
namespace {

/// Whether this thread runs a piece of work that has pieces enough for all threads.
thread_local bool others_are_busy = false;

int usable_threads() {
  return ScratchPool::current() != nullptr || others_are_busy ? 1
                                                              : std::min(thread_count(), available_threads());
}

/// While it lives, what this thread starts is not shared further, if the units keep all threads busy.
class Piece {
 public:
  explicit Piece(std::int64_t units)
      : outer_(std::exchange(others_are_busy, others_are_busy || units >= std::int64_t{4} * thread_count())) {
  }
  Piece(const Piece&) = delete;
  Piece& operator=(const Piece&) = delete;
  ~Piece() { others_are_busy = outer_; }

 private:
  bool outer_;
};

}  // namespace

bool worth_threads(double cycles) { return cycles >= least_parallel_cycles && usable_threads() > 1; }

void parallel_for(std::int64_t count, std::int64_t alignment,
                  const std::function<void(std::int64_t, std::int64_t)>& task) {
  const auto run = [&](std::int64_t first, std::int64_t last) {
    const IeeeMode mode;
    task(first * alignment, std::min(count, last * alignment));
  };
  const std::int64_t units = (count + alignment - 1) / alignment;
  const int threads = usable_threads();
  if (units <= 1 || threads == 1) return run(0, units);

  // Carried by hand: oneTBB allocates to carry an exception, and the host may have told it to terminate on
  // one.
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  const auto run_or_fail = [&](std::int64_t first, std::int64_t last) {
    const Piece piece(units);
    try {
      if (!failed.load(std::memory_order_relaxed)) run(first, last);
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  };
  share_out(units, threads, std::cref(run_or_fail));
  if (failure) std::rethrow_exception(failure);
}

void run_interruptibly(std::int64_t count, std::int64_t alignment, double cycles,
                       const std::function<void(std::int64_t, std::int64_t)>& task, bool unbounded) {
  constexpr double piece_cycles = 1e7;
  poll_interrupt();
  if (cycles < 16 * piece_cycles && !unbounded)
    return worth_threads(cycles) ? parallel_for(count, alignment, task) : task(0, count);

  const std::int64_t units = (count + alignment - 1) / alignment;
  const double share = std::min(piece_cycles / cycles, 1.0 / (8 * thread_count()));
  const std::int64_t piece =
      alignment * std::max<std::int64_t>(1, std::llround(static_cast<double>(units) * share));
  // Pieces are handed out one by one, so the caller, who alone may ask the host, stays at work once it has
  // begun. When none is left it still asks, until the others have finished theirs.
  std::atomic<std::int64_t> next = 0;
  std::atomic<int> working = 0;
  std::atomic<bool> stopped = false;
  std::exception_ptr failure;
  const std::thread::id caller = std::this_thread::get_id();
  const auto take_pieces = [&](std::int64_t /*first*/, std::int64_t /*last*/) {
    const std::atomic<bool>* outer = std::exchange(shared_stop(), &stopped);
    const bool asks = std::this_thread::get_id() == caller;
    if (!asks) ++working;
    try {
      for (std::int64_t begin = next.fetch_add(piece); begin < count && !stopped;
           begin = next.fetch_add(piece)) {
        {
          const Piece running(units);
          task(begin, std::min(count, begin + piece));
        }
        if (asks) poll_interrupt();
      }
      for (int spins = 0; asks && working > 0; ++spins) {
        poll_interrupt();
        spins < 2000 ? std::this_thread::yield() : std::this_thread::sleep_for(std::chrono::microseconds(50));
      }
    } catch (...) {
      if (!stopped.exchange(true)) failure = std::current_exception();
    }
    if (!asks) --working;
    shared_stop() = outer;
  };
  // By reference, since a copy would be allocated.
  parallel_for(std::min<std::int64_t>(units, thread_count()), 1, std::cref(take_pieces));
  if (failure) std::rethrow_exception(failure);
}

}  // namespace jacana::base
