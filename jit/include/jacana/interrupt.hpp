#pragma once

#include "jacana/error.hpp"

/// Stopping a long computation. The library installs no signal handler: its host decides when to ask.
namespace jacana {

/// Like any error, it leaves tensors and Variables as they were. Work that was deferred still is.
class Interrupted : public Error {
 public:
  Interrupted() : Error("interrupted.") {}
};

/// Makes one computation throw `Interrupted`: the first, on any thread, to look up from its work. Safe in a
/// signal handler. Returns false if an earlier request is still waiting.
bool request_interrupt() noexcept;
/// Takes back a request that is still waiting, and says whether there was one.
bool withdraw_interrupt() noexcept;

/// For a host that keeps signals to itself, or wants to stop only certain threads. A thread that has called
/// the library asks `check` some twenty times a second while it computes, and throws `Interrupted` on true.
/// `check` must not call the library. Null removes it.
void set_interrupt_check(bool (*check)()) noexcept;

}  // namespace jacana
