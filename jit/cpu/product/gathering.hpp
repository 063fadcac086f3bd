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
  const passes::StridedAxis* axis;
  std::int64_t first;
  std::int64_t count;
  std::int64_t last_use;

  std::array<std::int64_t, longest_gathered> offsets;
  std::array<std::array<std::int32_t, longest_gathered>, passes::most_padded_axes> padded;
};

/// Neighbouring blocks mostly share a range of one axis, and the matrices of a batch share all.
class PlaceCache {
 public:
  /// It must be called first, and again if the layouts may have changed.
  void clear();
  /// The two latest results stay valid.
  const AxisPlaces& get(const passes::StridedAxis& axis, std::int64_t first, std::int64_t count);

 private:
  std::array<AxisPlaces, 8> entries_;
  std::int64_t uses_;
};

/// Whether the lines lie side by side, rather than the elements of each.
bool lies_across(const Lines& lines);

/// As `ProductKernels::pack`, in the dtype of the source.
void gather(const Lines& lines, std::int64_t width, std::byte* panels, PlaceCache& places);

}  // namespace jacana::cpu
