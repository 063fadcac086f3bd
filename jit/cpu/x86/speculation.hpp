#pragma once

#include <optional>
#include <vector>

#include "jit/kernel/kernel.hpp"

namespace jacana::x86 {

/// A faster kernel that may give up. An exact kernel then does the work again.
///
/// `mul_or_zero` and `fma_or_zero` take three to eight instructions, but one fma gives the same bits unless
/// it gives NaN. So where a NaN would be carried on to the stores, it uses the fma, watches what it stores,
/// and gives up at the first NaN. It also takes each `unlikely` mask to be false, and gives up if one holds.
struct Speculation {
  ir::Kernel kernel;
  /// For each instruction, whether its value is "right or NaN": the marked products may be fused, and the
  /// marked stores must be watched.
  std::vector<bool> marked;
};

/// Nothing if the kernel cannot be run twice, or would gain nothing.
std::optional<Speculation> find_speculation(const ir::Kernel& kernel);

}  // namespace jacana::x86
