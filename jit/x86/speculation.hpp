#pragma once

#include <vector>

#include "jit/ir/kernel.hpp"

namespace jacana::x86 {

/// `mul_or_zero` takes three to five instructions, but fma(a, b, +0) gives the same bits unless it gives NaN.
/// The same holds for `fma_or_zero` and a plain fma.
/// So where a NaN would be carried on to the stores, a kernel may use the fma, watch what it stores, and give
/// up at the first NaN. An exact kernel then does the work again.
///
/// Returns, for each instruction, whether its value is "right or NaN": the marked products may be fused, and
/// the marked stores must be watched. Empty if the kernel cannot be run twice, or would gain nothing.
std::vector<bool> find_speculation(const ir::Kernel& kernel);

}  // namespace jacana::x86
