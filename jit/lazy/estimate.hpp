#pragma once

#include "jit/lazy/capture.hpp"

namespace jacana::lazy {

/// What a graph would take to run, judged by its schedule.
struct Estimate {
  double cycles = 0;
  /// Of the intermediates.
  double bytes = 0;
};

/// Generates no code, and remembers its answers. Without `fused`, every node counts as stored.
Estimate estimate(const ir::Capture& capture, bool fused);

}  // namespace jacana::lazy
