#pragma once

#include <optional>
#include <vector>

#include "jit/kernel/kernel.hpp"

namespace jacana::ir {

/// With a flag for each instruction, or with none in exact code.
struct Bets {
  /// It may be NaN only because a product was fused. Such a product is fused, and such a store is watched.
  std::vector<bool> suspect;
  /// A suspect that is watched where it is made.
  std::vector<bool> watched;
  /// About how many instructions they save.
  int gain = 0;
};

/// A faster kernel that may give up. An exact kernel then does the work again.
///
/// `mul_or_zero` and `fma_or_zero` take three to eight instructions, but one fma gives the same bits unless
/// it gives NaN. So where a NaN would be carried on to the stores, it uses the fma, watches what it stores or
/// compares, and gives up at the first NaN. It also takes each `unlikely` mask to be false, and gives up if
/// one holds.
struct Speculation {
  Kernel kernel;
  Bets bets;
};

/// Nothing if the kernel cannot be run twice, or would gain nothing.
std::optional<Speculation> find_speculation(const Kernel& kernel);

}  // namespace jacana::ir
