#pragma once

#include "jit/exec/product_kernels.hpp"
#include "jit/passes/schedule.hpp"

/// In a derivative, a term with a zero factor is zero even if the other factor is infinite or NaN. A matrix
/// product runs plainly, and these then compute its NaN elements again by that rule.
namespace jacana::exec {

/// `c`, whose rows are `row_stride` elements apart, holds the plain product of these lines.
void let_zeros_win(DType dtype, const Lines& rows, const Lines& columns, std::byte* c,
                   std::int64_t row_stride);

/// The same for a GPU, to run after the product. The batch of each operand must be evenly spaced.
passes::Launch launch_letting_zeros_win(const passes::ProductStep& step);

}  // namespace jacana::exec
