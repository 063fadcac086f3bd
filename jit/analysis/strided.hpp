#pragma once

#include <array>
#include <optional>
#include <vector>

#include "jacana/dtype.hpp"
#include "jit/graph/index_map.hpp"

/// Where the elements of a view lie in memory, also after it has been padded and its axes have been merged.
namespace jacana::passes {

inline constexpr int most_padded_axes = 2;

/// An offset in elements, and a coordinate on each axis that is padded. The offset counts those too.
struct Place {
  std::int64_t offset = 0;
  std::array<std::int64_t, most_padded_axes> padded{};

  void add(const Place& step, std::int64_t times) {
    offset += step.offset * times;
    for (int i = 0; i < most_padded_axes; ++i) padded[i] += step.padded[i] * times;
  }
  Place times(std::int64_t factor) const {
    Place product;
    product.add(*this, factor);
    return product;
  }
  bool operator==(const Place&) const = default;
};

/// A part of an axis's index, and how far one step of it goes.
struct StridedDigit {
  std::int64_t extent = 1;
  Place step;
};
/// Outermost first, and never empty.
using StridedAxis = std::vector<StridedDigit>;

/// An element is zero unless its coordinate is in [0, extent).
struct PaddedAxis {
  std::int64_t extent = 1;
  std::int64_t stride = 0;
};

struct Strided {
  /// What memory holds.
  DType dtype = float32;
  /// What each element is rounded to as it is read.
  DType precision = float32;
  Place origin;
  std::vector<StridedAxis> axes;
  std::array<PaddedAxis, most_padded_axes> padded;
  int padded_count = 0;

  static Strided dense(DType dtype, const Shape& shape);

  /// These give nothing if digits cannot describe the result.
  std::optional<Strided> viewed(const Shape& shape, const ir::IndexMap& map) const;
  std::optional<Strided> reshaped(const Shape& shape) const;
  std::optional<Strided> with_padding(int axis, std::int64_t start, std::int64_t extent) const;

  int rank() const { return static_cast<int>(axes.size()); }
  std::int64_t extent(int axis) const;
  /// Whether one stride says all about the axis, or about each axis.
  bool has_stride(int axis) const;
  bool has_strides() const;
  /// That of the innermost digit.
  std::int64_t stride(int axis) const { return axes[axis].back().step.offset; }
  /// How many elements from the start of the axis lie this far apart.
  std::int64_t run_length(int axis, std::int64_t spacing) const;

  /// The offsets that it reads, or that it reads at index 0 of an axis that has a stride.
  ir::Interval reach(int axis = -1) const;
  /// The bytes of memory that belong to each index along an axis, or 0 if they are not apart.
  std::int64_t piece_bytes(int axis) const;
};

}  // namespace jacana::passes
