#pragma once

namespace jacana::base {

/// Whether the host wants this computation stopped. It takes a few nanoseconds, and answers true only once,
/// so the caller must then throw `Interrupted`.
bool take_interrupt();

/// Throws `Interrupted` if so.
void poll_interrupt();

}  // namespace jacana::base
