#pragma once

#include "jit/cpu/native/tiles.hpp"

namespace jacana::native {

/// The code for tiles of this size. It is generated on first use and never freed. Safe from several threads.
/// Null if the system forbids generated code.
TileFunction tile_function(ir::Isa isa, int element_bytes, int rows, int columns, bool in_pairs);

/// Whether the processor has a dot product of bfloat16 pairs that beats two multiply-adds.
bool has_fast_pairs(ir::Isa isa);

}  // namespace jacana::native
