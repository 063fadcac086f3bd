#pragma once

#include "jit/schedule/schedule.hpp"

namespace jacana::cuda {

/// The kernel that runs after a product of derivatives. It computes each NaN element again, counting a term
/// with a zero factor as zero. The batch of each operand must be evenly spaced.
passes::Launch nan_repair_of(const passes::ProductStep& step);

}  // namespace jacana::cuda
