#pragma once

#include "jit/cpu/product/gathering.hpp"
#include "jit/cpu/product/product_kernels.hpp"

namespace jacana::cpu {

inline constexpr std::int64_t longest_depth_block = 384;
inline constexpr std::int64_t packed_b_bytes = 384 << 10;
/// Of a column of a packed strip of a: whole tiles and whole cache lines.
inline constexpr std::int64_t strip_bytes = 192;

/// A thread's memory for blocks on their way to and from the tiles. Most products touch only a part of it.
struct alignas(64) ProductWorkspace {
  std::array<std::byte, packed_b_bytes> b;
  std::array<std::byte, strip_bytes * longest_depth_block> a;
  /// A block of the result that is yet to be transposed.
  std::array<std::byte, 256 << 10> c;
  /// One panel before it is transposed, and a block in half precision before it is widened.
  std::array<std::byte, (256 * longest_depth_block) + gathered_bytes> panel;
  std::array<std::byte, (packed_b_bytes / 2) + gathered_bytes> halves;
  PlaceCache places;
};

/// Copies blocks of any operand into the form that the tiles read: it gathers, converts and transposes them
/// as needed. For one thread, during one product.
class Packer {
 public:
  explicit Packer(const ProductKernels& kernels) : kernels_(kernels) {}

  std::int64_t size() const { return kernels_.size; }
  ProductWorkspace& workspace();

  /// At most `count` lines from `first` on, and at most `depth` of their elements from `start` on.
  Lines part(const Lines& lines, std::int64_t first, std::int64_t count, std::int64_t start,
             std::int64_t depth) const;

  /// The same lines with strides and no source, if they lie within the innermost digits of theirs.
  Lines simplified(const Lines& lines) const;

  /// See `ProductKernels::pack`. The width is whole vectors.
  void pack(const Lines& lines, std::int64_t width, std::byte* panels);

  /// Asks for contiguous lines of a source ahead of time, since nothing hides the wait while they are packed.
  static void prefetch(const Lines& lines);

 private:
  void pack_across(const Lines& lines, std::int64_t width, std::byte* panels);

  const ProductKernels& kernels_;
  ProductWorkspace* workspace_ = nullptr;
};

/// These two join float32 numbers that have bfloat16's precision into the pairs of `native::Tiles`, in place.
/// A panel's rows are paired, and so are the neighbours in each row of a strip, whose pitch is a multiple
/// of 16. An odd depth gains a zero.
void pair_panel(std::byte* panel, std::int64_t width, std::int64_t depth);
void pair_strip(std::byte* strip, std::int64_t rows, std::int64_t pitch, std::int64_t depth);

}  // namespace jacana::cpu
