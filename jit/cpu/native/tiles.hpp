#pragma once

#include <cstddef>
#include <cstdint>

#include "jit/base/isa.hpp"

/// The micro-kernel of the matrix product: one tile of the result, held in registers.
namespace jacana::native {

/// Tiles side by side. The rows of `b` and `c` are contiguous within each. Strides are in bytes.
struct Tiles {
  const std::byte* a = nullptr;
  const std::byte* b = nullptr;
  std::byte* c = nullptr;
  std::int64_t a_row_stride = 0;
  std::int64_t a_depth_stride = 0;
  std::int64_t b_depth_stride = 0;
  std::int64_t b_tile_stride = 0;
  std::int64_t c_row_stride = 0;
  std::int64_t depth = 0;
  std::int64_t rows = 0;
  std::int64_t columns = 0;  ///< Of each tile. Whole vectors, unless there is only one tile.
  std::int64_t count = 0;
  bool adds = false;  ///< Whether `c` holds the sum of earlier terms.
  /// Each float32 of `a` and `b` is two terms' factors in bfloat16. The upper ones are multiplied first.
  bool in_pairs = false;
};

/// Sums each element's terms in order with fused multiply-adds, from zero, and then adds `c` if it should.
/// It leaves `b` and `c` past the last tile, and `count` at 0.
using TileFunction = void (*)(Tiles*);

inline constexpr int most_tile_rows = 12;

constexpr int vector_bytes(ir::Isa isa) {
  return isa == ir::Isa::avx512 ? 64 : isa == ir::Isa::neon ? 16 : 32;
}
constexpr int most_tile_vectors(ir::Isa isa) { return vector_bytes(isa) == 32 ? 2 : 4; }
/// The sums take three quarters of the registers.
constexpr int tile_rows(ir::Isa isa, int vectors) {
  return vectors == 1 ? most_tile_rows : 6 * most_tile_vectors(isa) / vectors;
}

/// What decides a tile's code.
struct TileShape {
  bool evex;
  bool wide;
  bool in_pairs;
  /// The elements of a last vector that is not full, or 0. On x86 it is 1 for any number.
  int ragged;
  int rows;
  int vectors;
};

}  // namespace jacana::native
