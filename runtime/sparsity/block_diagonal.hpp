#pragma once

#include "runtime/core/program.hpp"

namespace jacana::sparse {

/// Whether row b of each output of a linear map is sure to depend on row b of its inputs alone. They all have
/// the same number of rows.
bool is_block_diagonal(const trace::Program& linear);

}  // namespace jacana::sparse
