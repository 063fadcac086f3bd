#pragma once

#include <atomic>

#include "jit/cpu/generate/tile_functions.hpp"
#include "jit/cpu/product/lines.hpp"

/// The inner loops of the matrix product, for any instruction set.
namespace jacana::cpu {

/// `dots` takes at most this many short lines, and this many long ones at a time.
inline constexpr int dot_lines = 4;

/// As `ProductKernels::pack`, for adjacent lines with elements of any size.
void pack_adjacent(const Lines& lines, std::int64_t width, std::int64_t size, std::byte* panels);

struct ProductKernels {
  ir::Isa isa = ir::Isa::portable;
  int size = 4;  ///< Of an element.
  /// Whether any work has taken the portable path, as it does where generated code is forbidden.
  mutable std::atomic<bool> ran_portable = false;

  void note_portable() const {
    if (!ran_portable.load(std::memory_order_relaxed)) ran_portable.store(true, std::memory_order_relaxed);
  }

  /// See `native::TileFunction`.
  void multiply(native::Tiles& tiles) const;

  /// Copies lines into panels of `width`. Each panel is a row-major matrix of `depth` by `width`.
  void pack(const Lines& lines, std::int64_t width, std::byte* panels) const;
  /// The same into one panel, for adjacent lines that are converted. It may write each element over itself.
  void convert(const Lines& lines, Conversion conversion, std::int64_t width, std::byte* panel) const;

  /// Writes or adds to `c[i * many_stride + j * few_stride]` the product of line i of `many` with line j of
  /// `few`. The lines are contiguous, and only `many` may have a source.
  void dots(const Lines& many, const Lines& few, std::byte* c, std::int64_t many_stride,
            std::int64_t few_stride, bool adds) const;
};

}  // namespace jacana::cpu
