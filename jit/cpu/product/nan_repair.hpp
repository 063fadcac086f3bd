#pragma once

#include "jit/cpu/product/packer.hpp"

/// In a derivative, a term with a zero factor is zero even if the other factor is infinite or NaN. A matrix
/// product runs plainly, and this then computes its NaN elements again by that rule.
namespace jacana::cpu {

/// `c`, whose rows are `row_stride` elements apart, holds the plain product of these lines.
void repair_nans(Packer& packer, const Lines& rows, const Lines& columns, std::byte* c,
                 std::int64_t row_stride);

}  // namespace jacana::cpu
