#pragma once

#include <algorithm>

#include "jit/base/settings.hpp"
#include "jit/cpu/product/product_kernels.hpp"

namespace jacana::kernels::sparse {

/// A part of a column-major matrix.
template <class Element>
struct Columns {
  Element* data = nullptr;
  std::int64_t stride = 0;

  Element* operator[](std::int64_t column) const { return data + (column * stride); }
  Columns from(std::int64_t row, std::int64_t column) const { return {(*this)[column] + row, stride}; }
  operator Columns<const Element>() const { return {data, stride}; }
};

/// The matrix product's innermost kernel, for blocks too small to repay packing.
class BlockProduct {
 public:
  struct Extents {
    std::int64_t rows = 0;
    std::int64_t columns = 0;
    std::int64_t depth = 0;
    /// Only the elements (i, j) with i + `skew` >= j are needed.
    std::int64_t skew = INT32_MAX;
  };

  /// Sets `c` to a b^T, or adds that to it.
  void operator()(Columns<double> c, Columns<const double> a, Columns<const double> b, const Extents& extents,
                  bool adds) const {
    constexpr std::int64_t size = sizeof(double);
    constexpr std::int64_t tile_columns = 6;
    for (std::int64_t j = 0; j < extents.columns; j += tile_columns) {
      const std::int64_t first = std::max<std::int64_t>(0, j - extents.skew);
      const std::int64_t rows = extents.rows - first;
      // Tiles are row-major, so these are those of the transpose.
      native::Tiles tiles{.a = reinterpret_cast<const std::byte*>(b.data + j),
                          .b = reinterpret_cast<const std::byte*>(a.data + first),
                          .c = reinterpret_cast<std::byte*>(c[j] + first),
                          .a_row_stride = size,
                          .a_depth_stride = size * b.stride,
                          .b_depth_stride = size * a.stride,
                          .b_tile_stride = size * tile_rows_,
                          .c_row_stride = size * c.stride,
                          .depth = extents.depth,
                          .rows = std::min(tile_columns, extents.columns - j),
                          .columns = tile_rows_,
                          .count = rows >> tile_shift_,
                          .adds = adds};
      if (tiles.count > 0) kernels_.multiply(tiles);
      tiles.columns = rows & (tile_rows_ - 1);
      tiles.count = 1;
      if (rows > 0 && tiles.columns > 0) kernels_.multiply(tiles);
    }
  }

 private:
  cpu::ProductKernels kernels_{base::isa(), sizeof(double)};
  int tile_shift_ = kernels_.isa == ir::Isa::avx512 ? 5 : 3;
  std::int64_t tile_rows_ = std::int64_t{1} << tile_shift_;
};

}  // namespace jacana::kernels::sparse
