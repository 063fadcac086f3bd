#pragma once

#include "jit/cpu/product/lines.hpp"

/// Copies blocks of an operand that has no strides, such as the windows of a padded image.
namespace jacana::cpu {

/// The most lines, and the greatest depth, of a block.
inline constexpr std::int64_t longest_gathered = 512;
/// `gather` writes up to this many bytes at a time, so it may pass the end of a narrower panel.
inline constexpr std::int64_t gathered_bytes = 64;

/// The places of consecutive positions along an axis, relative to the origin.
struct AxisPlaces {
  /// What it holds. Neighbouring blocks mostly share one of their two ranges.
  const passes::StridedAxis* axis;
  std::int64_t first;
  std::int64_t count;

  std::array<std::int64_t, longest_gathered> offsets;
  std::array<std::array<std::int32_t, longest_gathered>, passes::most_padded_axes> padded;
  /// For each position, the end of the evenly spaced ones that start there.
  std::array<std::int16_t, longest_gathered> run_ends;
};

/// Whether the lines lie side by side, rather than the elements of each.
bool lies_across(const Lines& lines);

/// As `ProductKernels::pack`, in the dtype of the source. `places` is scratch space that later calls reuse.
void gather(const Lines& lines, std::int64_t width, std::byte* panels, std::array<AxisPlaces, 2>& places);

}  // namespace jacana::cpu
