#pragma once

#include <atomic>

namespace jacana::base {

/// Whether the host wants this computation stopped. It takes a few nanoseconds, and answers true only once,
/// so the caller must then throw `Interrupted`.
bool take_interrupt();

/// Throws `Interrupted` if so, or if another thread has stopped the work that this one shares.
void poll_interrupt();

/// While this thread shares interruptible work, the flag by which the threads stop each other.
const std::atomic<bool>*& shared_stop();

}  // namespace jacana::base
